"""`remend merge`: merges three versions of a file, alone or as git's merge driver."""

import argparse
import sys
from pathlib import Path

from agents.errors import InputError
from merge import MergeError, merge_file
from merge.formats import format_for
from merge.languages import language_for
from merge.locks import lock_command


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("base", type=Path, metavar="BASE", help="the version that both sides started from")
    parser.add_argument("ours", type=Path, metavar="OURS", help="our version")
    parser.add_argument("theirs", type=Path, metavar="THEIRS", help="their version")
    parser.add_argument(
        "--path", metavar="NAME", help="the file's real name, which tells its language or format"
    )
    parser.add_argument("-o", "--output", type=Path, metavar="FILE", help="write the merge here; may be OURS")


def main(args: argparse.Namespace) -> int:
    files = (args.base, args.ours, args.theirs)
    names = [str(file) for file in (args.ours, *files)]
    known = (name for name in names if language_for(name) or format_for(name) or lock_command(name))
    path = args.path or next(known, names[0])
    try:
        base, ours, theirs = (file.read_bytes() for file in files)
        merged = merge_file(base, ours, theirs, path)
        if args.output:
            args.output.write_bytes(merged.content)
    except OSError as error:
        raise InputError(f"{error.filename or args.output}: {error.strerror}") from error
    except MergeError as error:
        raise InputError(str(error)) from error
    if not args.output:
        sys.stdout.buffer.write(merged.content)
    for note in merged.notes:
        print(f"{path}: {note}", file=sys.stderr)
    for conflict in merged.conflicts:
        print(f"{path}: conflict: {conflict.reason}", file=sys.stderr)
    return 0 if merged.clean else 1
