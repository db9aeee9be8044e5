"""A short program that uses scikit-learn, but nothing that `fastbow run` accelerates."""

from sklearn.datasets import load_digits
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

pixels, digits = load_digits(return_X_y=True)
for model in GaussianNB(), DecisionTreeClassifier(random_state=3):
    print(model, cross_val_score(model, pixels, digits, cv=10).round(3))
