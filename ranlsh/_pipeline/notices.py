"""What a model has to tell its user."""

from ranlsh._features.labels import MAX_CLASSES, class_name

MOST_SPELLINGS = 16


class Notices(dict[str, str]):
    """The first message on each subject."""

    def alike_labels(self, known: str, label: object) -> None:
        if len(self) < MOST_SPELLINGS:
            self.setdefault(
                f"spelling {class_name(label)}",
                f"the labels {known!r} and {class_name(label)!r} differ only in case or Unicode "
                "form, and are learned as two classes. If they are one, spell them alike",
            )

    def no_room(self, name: str) -> None:
        self.setdefault(
            "no room",
            f"there are {MAX_CLASSES} classes, so new labels such as {name!r} are refused. "
            "Check that the label field holds classes, and not ids or free text",
        )

    def dropped_classes(self, count: int) -> None:
        self.setdefault(
            "dropped", f"{count} classes that hardly ever came were dropped, to make room"
        )

    def new_length(self) -> None:
        self.setdefault(
            "length", "the first vector's length was outvoted, and is refused from now on"
        )
