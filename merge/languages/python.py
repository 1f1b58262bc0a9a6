from merge.languages.model import Declaration, Language, words

PYTHON = Language(
    name="python",
    extensions=(".py", ".pyi", ".pyw"),
    declarations={
        "function_definition": Declaration("function"),
        "class_definition": Declaration("class"),
        "assignment": Declaration("variable", ("left",)),
    },
    wrappers={"decorated_definition": "definition", "expression_statement": None},
    imports=words("import_statement import_from_statement future_import_statement"),
    comments=words("comment"),
    strings=words("string"),
)
