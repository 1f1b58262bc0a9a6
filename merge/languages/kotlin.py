"""The language definition for Kotlin."""

import re

from merge.languages.model import ByName, Declaration, Language, Naming, Shape, words
from merge.languages.testing import ASSERTION, Testing, Tracing

_TYPE = "user_type|nullable_type|function_type"
_NAMED = {"name": "simple_identifier"}

KOTLIN = Language(
    name="kotlin",
    declarations={
        "class_declaration": Declaration("class"),
        "object_declaration": Declaration("class"),
        "type_alias": Declaration("type"),
        "function_declaration": Declaration("function"),
        "property_declaration": Declaration("variable", ("declarator", "name")),
        "class_parameter": Declaration("field"),
        "enum_entry": Declaration("field"),
    },
    fields={
        "class_declaration": {
            "name": "type_identifier",
            "parameters": "primary_constructor",
            "body": "class_body|enum_class_body",
        },
        "object_declaration": {"name": "type_identifier", "body": "class_body"},
        "type_alias": {"name": "type_identifier"},
        "function_declaration": {
            **_NAMED,
            "parameters": "function_value_parameters",
            "return_type": _TYPE,
            "body": "function_body",
        },
        "property_declaration": {"declarator": "variable_declaration"},
        "variable_declaration": {**_NAMED, "type": _TYPE},
        "parameter": {**_NAMED, "type": _TYPE},
        "class_parameter": {**_NAMED, "type": _TYPE},
        "enum_entry": _NAMED,
        "catch_block": _NAMED,
        "call_suffix": {"arguments": "value_arguments"},
        "constructor_invocation": {"arguments": "value_arguments"},
        "value_argument": {"name": "simple_identifier ="},
        "import_header": {"name": "identifier", "alias": "import_alias"},
        "identifier": {"name": "simple_identifier $"},
    },
    groups=words("import_list call_suffix navigation_suffix"),
    greedy=words("import_header package_header"),
    # In a string, `$name` is a use of `name`.
    word=re.compile(rb"[\w\x80-\xff]+"),
    imports=words("import_header"),
    comments=words("line_comment multiline_comment"),
    strings=words("string_literal character_literal"),
    indexed="[(lambda_literal) (anonymous_initializer) (secondary_constructor) (getter) (setter)] @node",
    shape=Shape(
        blocks=words("source_file class_body enum_class_body statements"),
        unordered=words(
            "class_declaration object_declaration type_alias function_declaration secondary_constructor "
            "annotation"
        ),
        by_name=(
            ByName(words("class_body file"), rb"(?:@.*\s+)*(?:\w+ )*va[lr] ", commas=False),
            ByName(words("value_arguments"), rb"[^*]", after=rb"\b(?:s|\w+S)etOf(?:<.*>)?\($"),
            ByName(words("value_arguments"), rb"\w+\s*=(?!=)"),
        ),
        annotations=words(
            "modifiers variable_declaration.type parameter.type class_parameter.type type_arguments "
            "binding_pattern_kind"
        ),
        list_makers=rb"(?:[lL]ist|[sS]et|[aA]rray|[sS]equence)Of(?:<.*>)?$",
        effects=words("call_expression postfix_expression"),
        suffixes=words("getter setter"),
        keys={"value_argument": "name"},
        overloads=words("function_declaration"),
        apart=words("property_declaration"),
    ),
    naming=Naming(
        names=words("simple_identifier type_identifier interpolated_identifier"),
        binders=words(
            "parameter.name variable_declaration.name catch_block.name import_header.name import_header.alias"
        ),
        patterns=words("identifier.name import_alias"),
        functions=words(
            "function_declaration secondary_constructor anonymous_initializer anonymous_function "
            "lambda_literal getter setter"
        ),
        scopes=words("statements for_statement catch_block when_expression"),
        classes=words("class_declaration object_declaration object_literal"),
        members=words("class_parameter"),
        accessors=words(". ?. ::"),
        selves=words("this"),
        implicit_self=True,
        labels=words("value_argument.name identifier"),
        keywords=words("value_argument.name"),
        sequential=words("variable_declaration"),
        wildcard=rb"\.\*$",
    ),
    testing=Testing(
        public=rb"(?s)(?!.*\b(?:private|internal) +(?:\w+ )*(?:fun|class|object) ).*\b(?:fun|class|object) ",
        test=rb"(?s).*@(?:[\w.]*\.)?\w*Test(?:Factory|Template)?\b(?!.*\bclass \w+\s*[:({]).*?\bfun\s+"
        rb'(?:(\w+)|`([^`]+)`)|(?:test|it|should)\("|"[^"\n]*"\s*\{',
        assertion=ASSERTION + rb"|\b(?:assert|should)\w*\s*[<{]|\bshould(?:Not)?[A-Z]\w*\s",
        failure=rb"\bfail\(|\bthrow AssertionError",
        tables=words("collection_literal"),
        compiled=True,
    ),
    tracing=Tracing(
        bodies=words("statements"),
        record='java.io.File(System.getenv("REMEND_TRACE"), "PROBE").mkdir()',
        abort="if (System.nanoTime() != 0L) throw AssertionError()",
        fixed=rb"contract\b",
    ),
)
