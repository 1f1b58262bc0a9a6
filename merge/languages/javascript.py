"""JavaScript and TypeScript, whose grammars share most node types."""

from dataclasses import replace

from merge.languages.model import Declaration, Language, words

JAVASCRIPT = Language(
    name="javascript",
    extensions=(".js", ".jsx", ".mjs", ".cjs"),
    declarations={
        "function_declaration": Declaration("function"),
        "generator_function_declaration": Declaration("function"),
        "method_definition": Declaration("function"),
        "class_declaration": Declaration("class"),
        "field_definition": Declaration("field", ("property",)),
        "variable_declarator": Declaration("variable"),
    },
    wrappers={"export_statement": "declaration", "lexical_declaration": None, "variable_declaration": None},
    imports=words("import_statement"),
    comments=words("comment"),
    strings=words("string template_string regex"),
)

TYPESCRIPT = replace(
    JAVASCRIPT,
    name="typescript",
    extensions=(".ts", ".mts", ".cts"),
    declarations={
        **{type_: each for type_, each in JAVASCRIPT.declarations.items() if type_ != "field_definition"},
        "abstract_class_declaration": Declaration("class"),
        "interface_declaration": Declaration("class"),
        "enum_declaration": Declaration("type"),
        "type_alias_declaration": Declaration("type"),
        "internal_module": Declaration("module"),
        "function_signature": Declaration("function"),
        "method_signature": Declaration("function"),
        "abstract_method_signature": Declaration("function"),
        "public_field_definition": Declaration("field"),
        "property_signature": Declaration("field"),
    },
)

TSX = replace(TYPESCRIPT, name="tsx", extensions=(".tsx",))
