"""The language definition for Rust."""

from merge.languages.model import ByName, Declaration, Language, Naming, Shape, words
from merge.languages.testing import ASSERTION, Testing, Tracing

RUST = Language(
    name="rust",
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
    indexed="(associated_type) @node",
    shape=Shape(
        blocks=words(
            "source_file block declaration_list match_block field_declaration_list enum_variant_list"
        ),
        unordered=words(
            "function_item function_signature_item struct_item enum_item union_item trait_item impl_item "
            "type_item mod_item const_item static_item"
        ),
        sets=words("use_list"),
        by_name=(
            ByName(words("field_declaration_list"), None, after=rb"\brepr\(|Ord\b"),
            ByName(words("field_declaration_list")),
            ByName(words("field_initializer_list"), rb"\w"),
            ByName(words("enum_variant_list"), implicit=rb"\A[^=]*\Z"),
            ByName(words("token_tree"), rb"\w+$", after=rb"\bderive\($"),
            ByName(
                words("match_block"), rb'(?:b?"[^"]*"|\d+|\w+::[\w:]+)\s*=>', commas=False, evaluated=False
            ),
        ),
        closed={"struct_item": rb".", "enum_item": rb".", "trait_item": rb"(?s)[^{]*;$"},
        listings=words("struct_expression struct_pattern match_block impl_item"),
        rest=rb"\.\.[\w:(). ]*\s*\}$|(?m:^\s*[a-z_]\w*\s*=>)|[{,]\s*_\s*=>",
        annotations=words(
            "visibility_modifier mutable_specifier type_arguments let_declaration.type parameter.type "
            "field_declaration.type const_item.type static_item.type"
        ),
        unparsed=words("token_tree"),
        list_makers=rb"\bvec!$",
        effects=words("call_expression macro_invocation try_expression await_expression"),
        prefixes=words("attribute_item"),
        keys={
            "use_declaration": "argument",
            "scoped_use_list": "path",
            "field_initializer": "field",
            "match_arm": "pattern",
        },
        apart=words("mod_item macro_definition impl_item field_declaration"),
        qualifiers=rb"#\[cfg\(.*|\bimpl\b.* for\b",
        repeatable=rb"^impl\b(?!.* for\b)|\b_$",
    ),
    naming=Naming(
        names=words("identifier type_identifier shorthand_field_identifier"),
        binders=words(
            "parameter.pattern let_declaration.pattern let_condition.pattern for_expression.pattern "
            "closure_parameters match_pattern use_declaration.argument use_list use_as_clause.alias"
        ),
        patterns=words(
            "tuple_pattern tuple_struct_pattern struct_pattern field_pattern slice_pattern ref_pattern "
            "mut_pattern reference_pattern or_pattern scoped_identifier.name"
        ),
        functions=words("function_item function_signature_item closure_expression"),
        scopes=words("block for_expression if_expression while_expression match_arm mod_item"),
        private=rb"^(?!.*\b(?:pub|fn)\b)",
        classes=words("impl_item trait_item struct_item enum_item union_item"),
        accessors=words(". ::"),
        selves=words("self Self"),
        shorthands=words("shorthand_field_initializer shorthand_field_identifier"),
        sequential=words("let_declaration let_condition"),
        macro_text={"string_content": rb"(?<!\{)\{$"},
        wildcard=rb"::\*",
    ),
    testing=Testing(
        public=rb"(?s)(?:#\[.*\]\s*)?pub ",
        test=rb"(?s)#\[.*\b(?:rs)?test(?:_case)?\b.*\bfn\s+(\w+)|\w*test\w*!\s*[({]\s*(\w+)",
        assertion=ASSERTION + rb"|#\[should_panic|\beq\w*!|\.unwrap(?:_err)?\(\);",
        failure=rb"\b(?:panic|unreachable)!",
        tables=words("array_expression tuple_expression"),
        inline=rb"(?s)(?:#\[.*)?#\[(?:cfg\((?:all\()?test\b|(?:\w+::)?(?:rs)?test\b)",
        doctest=rb"//[/!] *```",
        compiled=True,
    ),
    tracing=Tracing(
        bodies=words("block"),
        record='{ extern crate std as remend; let _ = remend::env::var("REMEND_TRACE")'
        '.map(|folder| remend::fs::create_dir(folder + "/PROBE")); }',
        abort="assert!(line!() == 0)",
        # An inner attribute comes first, and what stands before a `cfg` may be the block's value.
        fixed=rb"#!|#\[cfg\b",
        constant=rb"(?:pub\S* )?const\b",
    ),
)
