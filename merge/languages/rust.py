from merge.languages.model import Declaration, Language, words

RUST = Language(
    name="rust",
    extensions=(".rs",),
    declarations={
        "function_item": Declaration("function"),
        "function_signature_item": Declaration("function"),
        "struct_item": Declaration("class"),
        "enum_item": Declaration("class"),
        "union_item": Declaration("class"),
        "trait_item": Declaration("class"),
        "impl_item": Declaration("class", ("type",)),
        "type_item": Declaration("type"),
        "mod_item": Declaration("module"),
        "const_item": Declaration("variable"),
        "static_item": Declaration("variable"),
        "macro_definition": Declaration("macro"),
        "field_declaration": Declaration("field"),
        "enum_variant": Declaration("field"),
    },
    imports=words("use_declaration extern_crate_declaration"),
    comments=words("line_comment block_comment"),
    strings=words("string_literal raw_string_literal char_literal"),
)
