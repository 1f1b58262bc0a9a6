"""C and C++, whose grammars share most node types."""

from dataclasses import replace

from merge.languages.model import Declaration, Language, words

_DECLARATOR = ("declarator",)

C = Language(
    name="c",
    extensions=(".c",),
    declarations={
        "function_definition": Declaration("function", _DECLARATOR),
        "struct_specifier": Declaration("class", needs="body"),
        "union_specifier": Declaration("class", needs="body"),
        "enum_specifier": Declaration("type", needs="body"),
        "type_definition": Declaration("type", _DECLARATOR),
        "declaration": Declaration("variable", _DECLARATOR),
        "field_declaration": Declaration("field", _DECLARATOR),
        "enumerator": Declaration("field"),
        "preproc_def": Declaration("macro"),
        "preproc_function_def": Declaration("macro"),
    },
    imports=words("preproc_include"),
    comments=words("comment"),
    strings=words("string_literal char_literal system_lib_string"),
)

CPP = replace(
    C,
    name="cpp",
    # A header may hold either language, and the C++ grammar reads both.
    extensions=(".cc", ".cpp", ".cxx", ".c++", ".h", ".hh", ".hpp", ".hxx", ".ipp", ".inl"),
    declarations={
        **C.declarations,
        "class_specifier": Declaration("class", needs="body"),
        "namespace_definition": Declaration("module"),
        "alias_declaration": Declaration("type"),
    },
    wrappers={"template_declaration": None},
    strings=C.strings | words("raw_string_literal"),
)
