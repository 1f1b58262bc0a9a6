"""The language definition for C#."""

from merge.languages.model import ByName, Declaration, Language, Naming, Shape, words
from merge.languages.testing import ASSERTION, Testing, Tracing

_TYPES = words(
    "class_declaration struct_declaration interface_declaration record_declaration enum_declaration"
)
_METHODS = words("method_declaration constructor_declaration local_function_statement")
_VARIABLES = words("field_declaration event_field_declaration local_declaration_statement")
_DECLARATOR = ("declarator", "name")

CSHARP = Language(
    name="csharp",
    declarations={
        **dict.fromkeys(sorted(_TYPES), Declaration("class")),
        **dict.fromkeys(sorted(_METHODS), Declaration("function")),
        "namespace_declaration": Declaration("module"),
        "delegate_declaration": Declaration("type"),
        "property_declaration": Declaration("field"),
        "enum_member_declaration": Declaration("field"),
        "field_declaration": Declaration("field", _DECLARATOR),
        "event_field_declaration": Declaration("field", _DECLARATOR),
        "local_declaration_statement": Declaration("variable", _DECLARATOR),
    },
    fields={
        **{each: {"declarator": "variable_declaration"} for each in _VARIABLES},
        "variable_declaration": {"declarator": "variable_declarator"},
        "record_declaration": {"parameters": "parameter_list"},
    },
    imports=words("using_directive"),
    comments=words("comment"),
    strings=words(
        "string_literal verbatim_string_literal raw_string_literal interpolated_string_expression "
        "character_literal"
    ),
    indexed="(accessor_declaration) @node",
    shape=Shape(
        blocks=words(
            "compilation_unit file_scoped_namespace_declaration declaration_list block switch_body "
            "switch_section enum_member_declaration_list initializer_expression"
        ),
        unordered=_TYPES | _METHODS | words("delegate_declaration attribute_list"),
        by_name=(
            ByName(words("declaration_list"), None, after=rb"\bstruct\b|\bStructLayout\b", commas=False),
            ByName(words("declaration_list"), rb"[^#]", commas=False),
            ByName(words("enum_member_declaration_list"), implicit=rb"\A[^=]*\Z"),
            ByName(words("initializer_expression"), rb'(?:\w+|\["[^"]*"\])\s*=(?![=>])'),
            ByName(words("argument_list attribute_argument_list"), rb"\w+\s*:(?!:)"),
        ),
        closed={"interface_declaration": rb"[^{=]*;$"},
        listings=words("class_declaration"),
        rest=rb"^[^{]*\b(?:abstract|partial)\b",
        annotations=words(
            "modifier variable_declaration.type parameter.type property_declaration.type "
            "foreach_statement.type type_argument_list"
        ),
        effects=words(
            "invocation_expression object_creation_expression await_expression postfix_unary_expression "
            "prefix_unary_expression"
        ),
        keys={"argument": "name", "attribute_argument": "name"},
        overloads=_METHODS,
        qualifiers=rb"\w+\.$",
        repeatable=rb"\bpartial\b|^namespace\b",
    ),
    naming=Naming(
        names=words("identifier implicit_parameter"),
        binders=words(
            "parameter.name parameter_list.name variable_declarator.name foreach_statement.left "
            "catch_declaration.name lambda_expression.parameters declaration_pattern.name "
            "declaration_expression.name parenthesized_variable_designation using_directive.name"
        ),
        patterns=words("tuple_pattern"),
        functions=_METHODS | words("lambda_expression accessor_declaration operator_declaration"),
        scopes=words("block switch_body for_statement foreach_statement catch_clause using_statement"),
        classes=_TYPES,
        selves=words("this"),
        implicit_self=True,
        labels=words("argument.name attribute_argument.name"),
        keywords=words("argument.name"),
        sequential=words("variable_declarator"),
        wildcard=rb"^using [\w. ]+;$",
    ),
    testing=Testing(
        public=rb"(?s)(?:\[.*\]\s*)?(?:public|protected) ",
        test=rb"(?s).*\[\s*(?:[\w.]*\.)?(?:\w*Fact|\w*Theory|Test|TestCase\w*|\w*TestMethod)\b(?!.*\bclass\b)"
        rb".*\b(?:void|Task|ValueTask)\s+(\w+)",
        assertion=ASSERTION + rb"|\b\w*Assert\.\w",
        failure=rb"\bAssert\.Fail\(",
        tables=words("initializer_expression"),
        compiled=True,
    ),
    tracing=Tracing(
        bodies=words("block switch_section"),
        record="try { global::System.IO.Directory.CreateDirectory("
        'global::System.Environment.GetEnvironmentVariable("REMEND_TRACE") + "/PROBE"); } '
        "catch (global::System.IO.IOException) { }",
        abort="if (global::System.Environment.ProcessorCount > 0) "
        "{ throw new global::System.InvalidOperationException(); }",
    ),
)
