"""Lists the fields of a JSON document, so that a test can check that none was lost."""


def fields(value, path=""):
    """Return each place in a JSON document that holds a value, with the value's type."""
    if isinstance(value, dict):
        return {field for key, item in value.items() for field in fields(item, f"{path}.{key}")}
    if isinstance(value, list):
        return {field for item in value for field in fields(item, f"{path}[]")}
    return {(path, type(value).__name__)}
