"""What a model has to tell its user."""

from ranlsh._features.labels import MAX_CLASSES, class_name


class Notices(dict[str, str]):
    """The first message on each subject."""

    def merged_labels(self, known: object, name: str) -> None:
        self.setdefault(
            "spelling",
            f"the label {name!r} is taken for {class_name(known)!r}, as are all that differ only "
            "in case, in spaces or by '.0'. If they are different classes, declare the label "
            "as categorical",
        )

    def no_room(self, name: str) -> None:
        self.setdefault(
            "no room",
            f"{MAX_CLASSES} classes have come, so new labels such as {name!r} are refused until "
            "they come again. Check that the label field holds classes, not ids or free text",
        )

    def dropped_classes(self, count: int) -> None:
        self.setdefault(
            "dropped", f"{count} classes that hardly ever came were dropped, to make room"
        )

    def new_length(self) -> None:
        self.setdefault(
            "length", "the first vector's length was outvoted, and is refused from now on"
        )
