"""How a trace stops."""


class Untraceable(Exception):
    """The function must be called as it is. The text completes "Python was called back because ..."."""


class Decline(BaseException):
    """Stops a trace from within, past every `except Exception`. It leaves `trace` as Untraceable."""


class MergedTooEagerly(BaseException):
    """The function told apart two objects that were merged into one. The trace starts again and keeps them apart."""


MIXES_POINTS = "it mixes the points of a batch"
USES_BATCH_SIZE = "its value depends on the number of points in a batch"
