from merge.languages.model import Declaration, Language, words

JAVA = Language(
    name="java",
    extensions=(".java",),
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
)
