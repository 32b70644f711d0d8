def render() -> None:
    pass
