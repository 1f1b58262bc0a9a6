from merge.languages.model import Declaration, Language, words

GO = Language(
    name="go",
    extensions=(".go",),
    declarations={
        "function_declaration": Declaration("function"),
        "method_declaration": Declaration("function"),
        "method_elem": Declaration("function"),
        "type_spec": Declaration("type"),
        "type_alias": Declaration("type"),
        "const_spec": Declaration("variable"),
        "var_spec": Declaration("variable"),
        "field_declaration": Declaration("field"),
    },
    wrappers={"type_declaration": None, "const_declaration": None, "var_declaration": None},
    imports=words("import_declaration import_spec"),
    comments=words("comment"),
    strings=words("interpreted_string_literal raw_string_literal rune_literal"),
)
