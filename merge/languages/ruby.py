"""The language definition for Ruby."""

import re

from merge.languages.model import ByName, Declaration, Language, Naming, Shape, words
from merge.languages.testing import ASSERTION, Testing, Tracing

_BODIES = words("body_statement block_body then else do begin ensure")
_BLOCKS = words("block do_block lambda")
# Declaring a test or an attribute runs nothing.
_DECLARING_CALL = (
    rb"(?:RSpec\.)?(?:describe|context|it|specify|test|let|attr_(?:reader|writer|accessor))[ (]+"
    rb"(\"[^\"\n]*\"|'[^'\n]*'|:\w+|[A-Z][\w:]*)"
)

RUBY = Language(
    name="ruby",
    declarations={
        "method": Declaration("function"),
        "singleton_method": Declaration("function"),
        "class": Declaration("class"),
        "module": Declaration("class"),
        "assignment": Declaration("variable", ("left",)),
    },
    word=re.compile(rb"@{0,2}[\w$\x80-\xff]+(?:[?!](?!=))?"),
    imports=frozenset(),
    imports_if={"call": rb"require(?:_relative)?[ (]+[\"']"},
    comments=words("comment"),
    strings=words("string heredoc_body regex subshell delimited_symbol uninterpreted"),
    indexed="(do_block) @node",
    shape=Shape(
        blocks=_BODIES | words("program hash"),
        unordered=words("method singleton_method class module"),
        unordered_if={"call": _DECLARING_CALL},
        by_name=(
            ByName(words("hash"), rb"[^*]"),
            ByName(words("argument_list"), rb"\w+:(?!:)"),
            ByName(words("body_statement"), rb"[A-Z]\w*\s*=", commas=False),
        ),
        effects=words("call yield"),
        suffixes=words("heredoc_body"),
        dividers=rb"(?:private|protected|public|module_function)$",
        keys={"pair": "key"},
        apart=words("singleton_method"),
        repeatable=rb"^(?:class|module)\b",
    ),
    naming=Naming(
        names=words("identifier constant hash_key_symbol"),
        binders=words("method_parameters block_parameters lambda_parameters for.pattern exception_variable"),
        patterns=words(
            "left_assignment_list destructured_parameter optional_parameter.name keyword_parameter.name "
            "splat_parameter hash_splat_parameter block_parameter"
        ),
        functions=_BLOCKS | words("method singleton_method"),
        scopes=_BLOCKS,
        calls_without_brackets=True,
        classes=words("class module"),
        members=words("singleton_method"),
        accessors=words(". &. ::"),
        selves=words("self"),
        symbols=words("simple_symbol bare_symbol bare_string"),
        own_fields=words("instance_variable class_variable"),
        implicit_self=True,
        stores=words("assignment.left operator_assignment.left"),
        labels=words("pair.key"),
        keywords=words("pair.key"),
        hoisted=words("assignment"),
        wildcard=rb"^require(?:_relative)?[ (]+.(?:.*/)?([a-z\d]+)",
    ),
    testing=Testing(
        public=rb"(?:def|class|module) (?!_)",
        test=rb"def (test_\w*)|x?(?:it|test|specify|scenario)[ (]+[\"'{]",
        assertion=ASSERTION + rb"|\b(?:assert|refute|must_|wont_|is_expected)\w*|\bexpect\s*\{",
        failure=rb"\bflunk\b",
        tables=words("array hash"),
    ),
    tracing=Tracing(
        bodies=_BODIES,
        record='$remend_PROBE ||= [(::Dir.mkdir(::ENV["REMEND_TRACE"] + "/PROBE") rescue nil)]',
        abort="::Kernel.raise(::Exception) if ::Process.pid > 0",
        # The body of a here document starts with its line break.
        fixed=rb"(?:rescue|else|ensure)\b|\s",
    ),
)
