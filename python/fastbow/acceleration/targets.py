"""What is replaced in each library's modules, and by which function of this package.

Both are given as text, so that the switch imports neither before the program needs it.
"""

_NAIVE_BAYES = "MultinomialNB", "ComplementNB", "BernoulliNB"
# `predict_proba`, and the `predict` of the linear models, call one of these.
_ANSWERS = "predict", "predict_log_proba", "predict_joint_log_proba"
_FORMS, _SVC_ANSWERS = ("_sparse", "_dense"), ("predict", "predict_proba", "decision_function")
_PAIRWISE = "cosine_similarity", "cosine_distances", "euclidean_distances", "linear_kernel"
_FORESTS = "RandomForestClassifier", "ExtraTreesClassifier"
_SVD_NAMES = "_randomized_svd", "randomized_svd"
_LDA_METHODS = "fit", "partial_fit", "transform", "score", "perplexity"
_SNOWBALL = (
    *("Arabic", "Danish", "Dutch", "English", "Finnish", "French", "German", "Hungarian"),
    *("Italian", "Norwegian", "Portuguese", "Romanian", "Russian", "Spanish", "Swedish"),
)

#: An attempt takes the class or module, the method's name, and the call's arguments. It returns
#: `Native` or `Declined`. Its module is imported by the first call.
ATTEMPTS: dict[str, dict[str, str]] = {
    "sklearn.feature_extraction.text": {
        # `CountVectorizer.fit` and `HashingVectorizer.fit_transform` call one of these.
        "CountVectorizer.fit_transform": "texts:fit_counts",
        "CountVectorizer.transform": "texts:count",
        "CountVectorizer.get_feature_names_out": "texts:list_terms",
        "TfidfVectorizer.fit": "texts:fit_weights",
        "TfidfVectorizer.fit_transform": "texts:fit_and_weigh",
        "TfidfVectorizer.transform": "texts:weigh",
        "HashingVectorizer.transform": "texts:hash_terms",
        "TfidfTransformer.fit": "models:fit",
        "TfidfTransformer.transform": "models:use",
    },
    "sklearn.naive_bayes": {
        **{f"{c}.{name}": "models:fit" for c in _NAIVE_BAYES for name in ("fit", "partial_fit")},
        **{f"{c}.{name}": "models:use" for c in _NAIVE_BAYES for name in _ANSWERS},
    },
    "sklearn.linear_model": {
        "LogisticRegression.fit": "models:fit_linear",
        "LogisticRegression.decision_function": "models:use",
    },
    "sklearn.svm": {
        "LinearSVC.fit": "models:fit_linear",
        "LinearSVC.decision_function": "models:use",
        **{f"SVC.{form}_fit": "kernel_svm:fit" for form in _FORMS},
        **{f"SVC.{form}_{name}": "kernel_svm:answer" for form in _FORMS for name in _SVC_ANSWERS},
    },
    "sklearn.tree": {
        "DecisionTreeClassifier.fit": "trees:fit_tree",
        "DecisionTreeClassifier.predict": "trees:predict_tree",
    },
    "sklearn.ensemble": {
        **{f"{c}.fit": "trees:fit_forest" for c in _FORESTS},
        **{f"{c}.predict_proba": "trees:predict_forest" for c in _FORESTS},
    },
    "sklearn.decomposition._truncated_svd": {
        # `fit` calls `fit_transform`.
        "TruncatedSVD.fit_transform": "decomposition:fit",
        "TruncatedSVD.transform": "decomposition:transform",
    },
    "sklearn.decomposition": {
        # `fit_transform` calls two of these.
        **{f"LatentDirichletAllocation.{name}": "lda:call" for name in _LDA_METHODS},
    },
    "sklearn.decomposition._nmf": {
        **dict.fromkeys(_SVD_NAMES, "decomposition:start"),
        "_fit_coordinate_descent": "clustering:factorize",
    },
    "sklearn.cluster._kmeans": {
        "_kmeans_plusplus": "clustering:seed",
        "_kmeans_single_lloyd": "clustering:fit_centres",
        "_labels_inertia_threadpool_limit": "clustering:label",
    },
    "sklearn.multiclass": {"OneVsRestClassifier.fit": "models:fit_against_rest"},
    "sklearn.calibration": {"_fit_calibrator": "models:fit_sigmoids"},
    "sklearn.neighbors": {
        "KNeighborsClassifier.kneighbors": "comparing:kneighbors",
        "NearestNeighbors.kneighbors": "comparing:kneighbors",
    },
    "sklearn.metrics._classification": {"accuracy_score": "models:accuracy"},
    "sklearn.metrics.pairwise": dict.fromkeys(_PAIRWISE, "comparing:compare"),
}

#: Reports show a private step under the name of the public method that takes it.
PUBLIC_NAMES = {"_fit_calibrator": "CalibratedClassifierCV.fit"} | {
    f"SVC.{form}_{name}": f"SVC.{name}" for form in _FORMS for name in ("fit", *_SVC_ANSWERS)
}
PUBLIC_NAMES |= dict.fromkeys(_SVD_NAMES, "randomized_svd") | {
    "_kmeans_plusplus": "kmeans_plusplus",
    "_kmeans_single_lloyd": "KMeans.fit",
    "_labels_inertia_threadpool_limit": "KMeans.predict",
    "_fit_coordinate_descent": "NMF.fit_transform",
}

#: A wrapper takes the class or module and the original, and returns what to put in its place.
#: Its module is imported with the library's.
WRAPPERS: dict[str, dict[str, str]] = {
    "nltk.stem.porter": {"PorterStemmer.stem": "nltk_words:stemming"},
    # `SnowballStemmer` hands out the method of one of these, or Porter's.
    "nltk.stem.snowball": {f"{name}Stemmer.stem": "nltk_words:stemming" for name in _SNOWBALL},
    "nltk.stem.lancaster": {"LancasterStemmer.stem": "nltk_words:stemming"},
    "nltk.stem.cistem": {"Cistem.stem": "nltk_words:stemming"},
    "nltk.stem.rslp": {"RSLPStemmer.stem": "nltk_words:stemming"},
    "nltk.stem.wordnet": {
        "WordNetLemmatizer.lemmatize": "nltk_words:lemmatizing",
        "WordNetLemmatizer._morphy": "internals:finding_lemmas",
    },
    "nltk.corpus.reader.wordnet": {"WordNetCorpusReader.__init__": "nltk_words:loading"},
    "nltk.corpus.reader.wordlist": {
        "WordListCorpusReader.words": "nltk_words:listing",
        "StopwordsCorpusReader.words": "nltk_words:listing",
    },
    "sklearn.svm": {"SVC.fit": "patches:undone_by_interrupt"},
    "sklearn.cluster._kmeans": {"KMeans.fit": "patches:undone_by_interrupt"},
    "sklearn.decomposition._nmf": {"NMF.fit_transform": "patches:undone_by_interrupt"},
    "joblib.parallel": {"BatchedCalls.__reduce__": "switch:following_into_workers"},
    "nltk.tokenize.destructive": {"NLTKWordTokenizer.tokenize": "nltk_tokens:words"},
    "nltk.tokenize.punkt": {"PunktSentenceTokenizer.tokenize": "nltk_tokens:sentences"},
}
