"""The language definition for Go."""

from merge.languages.model import ByName, Declaration, Language, Naming, Shape, words
from merge.languages.testing import ASSERTION, Testing, Tracing

GO = Language(
    name="go",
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
    indexed="(func_literal) @node",
    shape=Shape(
        blocks=words("source_file statement_list field_declaration_list literal_value"),
        unordered=words("function_declaration method_declaration method_elem type_spec type_alias"),
        by_name=(
            ByName(words("field_declaration_list"), commas=False),
            ByName(words("literal_value"), rb"""(?:"[^"]*"|[\w.]+)\s*:"""),
            ByName(words("const_declaration"), commas=False, implicit=rb"\A[^=]*\Z|\biota\b"),
            ByName(words("var_spec_list"), commas=False),
            ByName(
                words("expression_switch_statement"),
                rb"case (?s:(?!.*\bfallthrough\b))",
                after=rb"\Aswitch [^;]*[^;\s]\s*\{$",
                commas=False,
                evaluated=False,
            ),
        ),
        closed={"type_spec": rb"\w+\("},
        listings=words("file"),
        annotations=words(
            "var_spec.type const_spec.type parameter_declaration.type field_declaration.type type_arguments"
        ),
        effects=words("call_expression"),
        keys={"keyed_element": "key", "expression_case": "value"},
        repeatable=rb"func init$|\b_$",
    ),
    naming=Naming(
        names=words("identifier type_identifier package_identifier"),
        binders=words(
            "parameter_declaration.name variadic_parameter_declaration.name short_var_declaration.left "
            "range_clause.left type_switch_statement.alias import_spec"
        ),
        patterns=words("expression_list interpreted_string_literal"),
        functions=words("function_declaration method_declaration func_literal function_type method_elem"),
        scopes=words(
            "block if_statement for_statement expression_switch_statement type_switch_statement "
            "expression_case type_case default_case communication_case"
        ),
        must_be_used=words("import_spec short_var_declaration var_spec range_clause"),
        shares_folder=True,
        classes=words("struct_type interface_type"),
        members=words("method_declaration"),
        labels=words("keyed_element.key package_clause"),
        sequential=words("short_var_declaration var_spec range_clause"),
    ),
    testing=Testing(
        public=rb"(?:func (?:\([^)]*\) )?|type )[A-Z]",
        test=rb"func ((?:Test|Example|Fuzz)\w*)|func \([^)]*\) (Test\w+)",
        assertion=ASSERTION + rb"|\b(?:assert|require)\.\w|\w\(t,",
        failure=rb"\b(?:t|tb|b|f)\.(?:Error|Fatal|Fail)",
        tables=words("literal_value"),
        compiled=True,
        may_generate=False,
    ),
    tracing=Tracing(
        bodies=words("statement_list"),
        record='_ = remendos.Mkdir(remendos.Getenv("REMEND_TRACE")+"/PROBE", 0700)',
        abort="remendos.Exit(1)",
        prelude='; import remendos "os"',
        prelude_after="package_clause",
    ),
)
