"""The language definition for Java."""

from merge.languages.model import NO_CALL, ByName, Declaration, Language, Naming, Shape, words
from merge.languages.testing import ASSERTION, Testing, Tracing

JAVA = Language(
    name="java",
    declarations={
        "class_declaration": Declaration("class"),
        "interface_declaration": Declaration("class"),
        "enum_declaration": Declaration("class"),
        "record_declaration": Declaration("class"),
        "annotation_type_declaration": Declaration("class"),
        "method_declaration": Declaration("function"),
        "constructor_declaration": Declaration("function"),
        "field_declaration": Declaration("field", ("declarator", "name")),
        "constant_declaration": Declaration("field", ("declarator", "name")),
        "enum_constant": Declaration("field"),
        "local_variable_declaration": Declaration("variable", ("declarator", "name")),
    },
    imports=words("import_declaration"),
    comments=words("line_comment block_comment"),
    strings=words("string_literal character_literal"),
    indexed="(annotation_type_element_declaration) @node",
    shape=Shape(
        blocks=words(
            "program block constructor_body class_body interface_body enum_body_declarations switch_block "
            "switch_block_statement_group"
        ),
        unordered=words(
            "class_declaration interface_declaration enum_declaration record_declaration "
            "annotation_type_declaration method_declaration constructor_declaration annotation "
            "marker_annotation"
        ),
        unordered_if={"field_declaration": NO_CALL, "constant_declaration": NO_CALL},
        sets=words("type_list throws"),
        by_name=(
            ByName(words("annotation_argument_list"), rb"\w+\s*="),
            ByName(words("argument_list"), after=rb"Set\.of\($"),
        ),
        closed={"interface_declaration": rb"[^{=]*;$"},
        listings=words("class_declaration"),
        rest=rb"^[^{]*\b(?:abstract|extends)\b",
        annotations=words(
            "type_arguments local_variable_declaration.type field_declaration.type formal_parameter.type "
            "enhanced_for_statement.type final static public protected private marker_annotation"
        ),
        sequences=words("modifiers"),
        list_makers=rb"\b(?:asList|(?:List|Set|Stream)\.of|new\w*List)$",
        effects=words("method_invocation object_creation_expression update_expression assignment_expression"),
        unions=words("catch_type"),
        keys={"element_value_pair": "key", "annotation": "name", "marker_annotation": "name"},
        overloads=words("method_declaration constructor_declaration"),
        repeatable=rb"^@\w+$",
    ),
    naming=Naming(
        names=words("identifier type_identifier"),
        binders=words(
            "formal_parameter.name catch_formal_parameter.name variable_declarator.name "
            "enhanced_for_statement.name resource.name lambda_expression.parameters inferred_parameters "
            "instanceof_expression.name import_declaration"
        ),
        patterns=words("scoped_identifier.name"),
        functions=words("method_declaration constructor_declaration lambda_expression"),
        scopes=words(
            "block constructor_body switch_block for_statement enhanced_for_statement catch_clause "
            "try_with_resources_statement"
        ),
        classes=words(
            "class_declaration interface_declaration enum_declaration record_declaration "
            "object_creation_expression"
        ),
        accessors=words(". ::"),
        selves=words("this"),
        implicit_self=True,
        labels=words("element_value_pair.key scoped_identifier.scope"),
        sequential=words("variable_declarator local_variable_declaration"),
        wildcard=rb"\*\s*;$",
    ),
    testing=Testing(
        public=rb"(?s)(?:@.*\s)?(?:public|protected) ",
        test=rb"(?s).*@(?:[\w.]*\.)?\w*Test(?:Factory|Template)?\b(?!.*\bclass\b).*\bvoid\s+(\w+)"
        rb"|public void (test\w*)",
        assertion=ASSERTION + rb"|\bexpected\s*=\s*\w+\.class",
        failure=rb"\bfail\(|\bthrow new AssertionError",
        tables=words("array_initializer element_value_array_initializer"),
        compiled=True,
    ),
    tracing=Tracing(
        bodies=words("block constructor_body switch_block_statement_group"),
        # Not a bare call: linters that fail a build object to an unused result.
        record='if (new java.io.File(System.getenv("REMEND_TRACE"), "PROBE").mkdir()) { /* recorded */ }',
        abort="if (System.nanoTime() != 0) { throw new AssertionError(); }",
        fixed=rb"(?:super|this)\s*\(|case\b|default\b",
    ),
)
