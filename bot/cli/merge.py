"""`remend merge`: merges three versions of a file, alone or as git's merge driver."""

import argparse
import sys

from agents.errors import InputError
from merge import MergeError, merge_file
from merge.files import MAX_MERGED_BYTES, check_mergeable
from merge.formats import format_for
from merge.languages import language_for
from merge.locks import lock_command


def configure(parser: argparse.ArgumentParser) -> None:
    """Add the arguments of `remend merge`."""
    parser.add_argument("base", metavar="BASE", help="the version that both sides started from")
    parser.add_argument("ours", metavar="OURS", help="our version")
    parser.add_argument("theirs", metavar="THEIRS", help="their version")
    parser.add_argument(
        "--path", metavar="NAME", help="the file's real name, which tells its language or format"
    )
    parser.add_argument("-o", "--output", metavar="FILE", help="write the merge here; may be OURS")


def _read(name: str) -> bytes:
    """Read one version of the file to merge. Raises MergeError if it is too large."""
    with open(name, "rb") as file:
        content = file.read(MAX_MERGED_BYTES + 1)
    check_mergeable(name, len(content))
    return content


def main(args: argparse.Namespace) -> int:
    """Merge the three files, and write the result to `--output` or stdout. Returns 1 on a conflict.

    Notes and conflicts are printed to standard error. A file that cannot be read, written or merged raises
    InputError.
    """
    names = (args.ours, args.base, args.theirs)
    known = (name for name in names if language_for(name) or format_for(name) or lock_command(name))
    path = args.path or next(known, args.ours)
    try:
        merged = merge_file(_read(args.base), _read(args.ours), _read(args.theirs), path)
        if args.output:
            with open(args.output, "wb") as file:
                file.write(merged.content)
    except OSError as error:
        raise InputError(f"{error.filename or args.output}: {error.strerror}") from error
    except MergeError as error:
        raise InputError(str(error)) from error
    except MemoryError:
        raise InputError(f"{path}: not enough memory to merge it") from None
    if not args.output:
        sys.stdout.buffer.write(merged.content)
    for note in merged.notes:
        print(f"{path}: {note}", file=sys.stderr)
    for conflict in merged.conflicts:
        print(f"{path}: conflict: {conflict.reason}", file=sys.stderr)
    return 0 if merged.clean else 1
