def dashboard() -> None:
    raise NotImplementedError
