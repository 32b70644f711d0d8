def meg() -> None:
    pass
