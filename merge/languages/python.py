"""The language definition for Python."""

import builtins

from merge.languages.model import ByName, Declaration, Language, Naming, Shape, words
from merge.languages.testing import ASSERTION, Testing, Tracing

_CLASS = rb"(?s)\A(?:@.*\n\s*)?class\s"
# A decorator or a base class may turn annotated attributes into positional parameters.
_POSITIONAL = (
    rb"(?s)\A(?!.*kw_only\s*=\s*True)(?:@.*\n\s*class\s|class\s.*(?:Tuple|Struct|Dataclass|Module)\b)"
)
_BY_NAME = (
    ByName(words("dictionary"), rb"""(?:\w*"[^"]*"|\w*'[^']*'|[\w.]+)\s*:"""),
    ByName(words("argument_list"), rb"\w+\s*=(?!=)"),
    ByName(words("set"), rb"[^*]"),
    ByName(
        words("list tuple"), rb"[\"']", after=rb"(?:^__all__\b[^=]*=|^__slots__\s*=|\b(?:frozen)?set\()\s*.$"
    ),
    ByName(words("subscript type_parameter"), after=rb"\b(?:Union|Literal)\[$"),
    ByName(words("block"), rb"\w+\s*=", _CLASS + rb".*(?:Enum|Flag)\b", commas=False, implicit=rb"\bauto\("),
    ByName(words("block"), rb"\w+\s*(?:=|:\s*(?:\w+\.)?ClassVar\b)", _POSITIONAL, commas=False),
    ByName(words("block"), rb"\w+\s*[:=]", _CLASS, commas=False),
)

PYTHON = Language(
    name="python",
    declarations={
        "function_definition": Declaration("function"),
        "class_definition": Declaration("class"),
        "assignment": Declaration("variable", ("left",)),
    },
    wrappers={"decorated_definition": "definition", "expression_statement": None},
    imports=words("import_statement import_from_statement future_import_statement"),
    comments=words("comment"),
    strings=words("string"),
    shape=Shape(
        blocks=words("module block"),
        unordered=words("function_definition class_definition"),
        sets=words("import_from_statement"),
        by_name=_BY_NAME,
        annotations=words("type"),
        sequences=words("concatenated_string"),
        effects=words("call await yield named_expression"),
        unions=words("type"),
        keys={"import_from_statement": "module_name", "keyword_argument": "name", "pair": "key"},
        qualifiers=rb"@\w+\.(?:setter|deleter|register.*)",
        repeatable=rb"@(?:\w+\.)?overload\b|\b_$",
        indented=True,
    ),
    naming=Naming(
        names=words("identifier"),
        binders=words(
            "parameters lambda_parameters for_statement.left for_in_clause.left as_pattern_target "
            "named_expression.name import_statement.name import_from_statement.name"
        ),
        patterns=words(
            "pattern_list tuple_pattern list_pattern list_splat_pattern dictionary_splat_pattern "
            "typed_parameter default_parameter.name typed_default_parameter.name dotted_name "
            "aliased_import.alias"
        ),
        functions=words("function_definition lambda"),
        scopes=words("list_comprehension set_comprehension dictionary_comprehension generator_expression"),
        properties=rb"@(?:\w+\.)*(?:\w*property|setter|deleter)\b",
        classes=words("class_definition"),
        selves=words("self cls"),
        stores=words("assignment.left pattern_list"),
        labels=words("keyword_argument.name aliased_import.name import_from_statement.module_name"),
        keywords=words("keyword_argument.name"),
        constructor=b"__init__",
        escapes=words("global_statement nonlocal_statement"),
        wildcard=rb"\*$",
    ),
    testing=Testing(
        public=rb"(?s)(?:@.*\s)?(?:async )?(?:def|class) (?!_)",
        test=rb"(?s)(?:@.*\s)?(?:async\s+)?def\s+(test\w*)",
        assertion=ASSERTION + rb"|\bassert\b|\b(?:raises|warns)\s*\(",
        failure=rb"\b(?:self|pytest)\.fail\(|\braise AssertionError",
        tables=words("list tuple set dictionary"),
        doctest=rb">>> ",
        builtins=rb"__\w+__|_|WindowsError|PythonFinalizationError|exit|quit|help|unicode|long|xrange|"
        + "|".join(dir(builtins)).encode(),
    ),
    tracing=Tracing(
        bodies=words("block"),
        record='hasattr(__import__("sys"), "remend_PROBE") or __import__("builtins").exec("'
        "import contextlib, os, sys\\nwith contextlib.suppress(Exception): "
        "os.mkdir(os.environ['REMEND_TRACE'] + '/PROBE')\\nsys.remend_PROBE = True\", {})",
        abort='__import__("os")._exit(1)',
        fixed=rb"""[rRuU]?["']|case\b.*:""",
    ),
)
