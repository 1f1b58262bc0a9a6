"""The language definition for PHP."""

from merge.languages.model import ByName, Declaration, Language, Naming, Shape, words
from merge.languages.testing import ASSERTION, Testing, Tracing

_TYPES = words("class_declaration interface_declaration trait_declaration enum_declaration")
_BODIES = words("compound_statement colon_block case_statement default_statement")
_DECLARATOR = ("declarator", "name")

PHP = Language(
    name="php",
    declarations={
        **dict.fromkeys(sorted(_TYPES), Declaration("class")),
        "function_definition": Declaration("function"),
        "method_declaration": Declaration("function"),
        "const_declaration": Declaration("variable", _DECLARATOR),
        "property_declaration": Declaration("field", _DECLARATOR),
        "property_promotion_parameter": Declaration("field"),
        "enum_case": Declaration("field"),
    },
    fields={
        "const_declaration": {"declarator": "const_element"},
        "const_element": {"name": "name"},
        "property_declaration": {"declarator": "property_element"},
        "namespace_use_clause": {"name": "qualified_name|name"},
        "object_creation_expression": {"arguments": "arguments"},
        "array_element_initializer": {"key": "string|encapsed_string|class_constant_access_expression =>"},
        "foreach_statement": {"left": "variable_name|pair|by_ref|list_literal )"},
    },
    leaves=words("variable_name"),
    imports=words("namespace_use_declaration"),
    comments=words("comment"),
    strings=words("string encapsed_string heredoc heredoc_body nowdoc nowdoc_body text"),
    shape=Shape(
        blocks=_BODIES
        | words("program declaration_list enum_declaration_list switch_block array_creation_expression"),
        unordered=_TYPES
        | words(
            "function_definition method_declaration const_declaration property_declaration use_declaration "
            "enum_case attribute_group"
        ),
        sets=words("namespace_use_group class_interface_clause"),
        by_name=(
            ByName(words("array_creation_expression"), rb"""(?:"[^"$]*"|'[^']*'|\w+::\w+)\s*=>"""),
            ByName(words("arguments"), rb"\w+\s*:(?!:)"),
        ),
        closed={"interface_declaration": rb"[^{=]*;$"},
        listings=words("class_declaration"),
        rest=rb"^[^{]*\b(?:abstract|extends)\b",
        annotations=words(
            "visibility_modifier static_modifier readonly_modifier simple_parameter.type "
            "property_declaration.type"
        ),
        effects=words(
            "function_call_expression member_call_expression nullsafe_member_call_expression "
            "scoped_call_expression object_creation_expression update_expression assignment_expression"
        ),
        unions=words("union_type type_list"),
        keys={"array_element_initializer": "key", "argument": "name", "case_statement": "value"},
        apart=words("const_declaration"),
    ),
    naming=Naming(
        names=words("name variable_name"),
        binders=words(
            "simple_parameter.name variadic_parameter.name assignment_expression.left foreach_statement.left "
            "catch_clause.name static_variable_declaration.name property_element.name const_element.name "
            "namespace_use_clause"
        ),
        patterns=words("list_literal pair by_ref qualified_name"),
        functions=words("function_definition method_declaration anonymous_function arrow_function"),
        scopes=frozenset(),
        classes=_TYPES | words("anonymous_class"),
        accessors=words("-> ?-> :: \\"),
        selves=words("$this self static"),
        sigil=b"$",
        labels=words("argument.name namespace_name"),
        keywords=words("argument.name"),
        constructor=b"__construct",
        escapes=words("global_declaration anonymous_function_use_clause"),
    ),
    testing=Testing(
        public=rb"(?s)(?:#\[.*\]\s*)?(?:(?!private)\w+ )*(?:function|class|interface|trait|enum) ",
        test=rb"(?s)(?:#\[.*\]\s*)?(?:\w+ )*function (test\w*)|.*#\[(?:\S*\\)?Test\b.*?\bfunction (\w+)"
        rb"|(?:it|test)\(",
        assertion=ASSERTION + rb"|\bexpect(?:Exception|Output)\w*\(",
        failure=rb"(?:\$this->|self::|static::)fail\(",
        tables=words("array_creation_expression"),
    ),
    tracing=Tracing(
        bodies=_BODIES,
        # A test runner's error handler sees even a silenced warning.
        record=r"\is_dir(\getenv('REMEND_TRACE') . '/PROBE') || @\mkdir(\getenv('REMEND_TRACE') . '/PROBE')",
        abort=r"if (\PHP_VERSION_ID > 0) { throw new \Error(); }",
        fixed=rb"\?>",
    ),
)
