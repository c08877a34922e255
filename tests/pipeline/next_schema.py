"""`memfold` as a later release would be, in which a file's author is `KIND/NAME`, where it was a bare name."""

import sys

COMMAND = [sys.executable, "-P", __file__]


def with_kind(fields):
    return {**fields, "author": fields["author"] and f"agent/{fields['author']}"}


def main():
    from events.domain.files.kinds import AGGREGATE
    from events.domain.files.model import File, Written
    from events.domain.upcasting import BLAME, STATE
    from memfold import cli

    Written.schema = File.schema = 2
    writes = [type_ for type_, event in AGGREGATE.events.items() if issubclass(event, Written)]
    AGGREGATE.upcasters.update({(type_, 1): with_kind for type_ in (*writes, STATE)})
    AGGREGATE.upcasters[BLAME, 1] = lambda blame: {**blame, "origins": list(map(with_kind, blame["origins"]))}
    cli.main()


if __name__ == "__main__":
    main()
