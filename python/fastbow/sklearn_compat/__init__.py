"""All that depends on scikit-learn's conventions and private names."""


def is_stock(method: object) -> bool:
    """False if the program, or a tool that logs calls, has put a function of its own in place."""
    if not callable(method) or isinstance(method, type):
        return True
    home = getattr(getattr(method, "__func__", method), "__globals__", {}).get("__name__", "")
    return home.startswith(("sklearn.", "fastbow.")) and is_stock(vars(method).get("__wrapped__"))
