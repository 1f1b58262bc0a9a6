"""Every tool, in every language, on the same small program: a cart, its total, and a caller."""

from textwrap import dedent

import pytest

from agents.code.edits import apply_edit
from agents.code.index.symbols import extract
from agents.code.search.code_view import Index
from agents.errors import ToolError
from merge.languages import language_for
from tests.support.repos import make_repository

PROGRAMS = {
    "python/cart.py": """\
        LIMIT = 10
        class Cart:
            def __init__(self):
                self.price = 0
            def total(self):
                scratch = self.price
                return scratch + 1
        # total in a comment
        def checkout(cart):
            print("total in a string")
            return cart.total()
        """,
    "java/Cart.java": """\
        class Cart {
            static final int LIMIT = 10;
            int price;
            int total() {
                int scratch = price;
                return scratch + 1;
            }
            // total in a comment
            static int checkout(Cart cart) {
                print("total in a string");
                return cart.total();
            }
        }
        """,
    "javascript/cart.js": """\
        const LIMIT = 10;
        class Cart {
          price = 0;
          total() {
            const scratch = this.price;
            return scratch + 1;
          }
        }
        // total in a comment
        const checkout = (cart) => {
          print("total in a string");
          return cart.total();
        };
        """,
    "typescript/cart.ts": """\
        export const LIMIT: number = 10;
        export class Cart {
          private price: number = 0;
          total(): number {
            const scratch = this.price;
            return scratch + 1;
          }
        }
        // total in a comment
        export function checkout(cart: Cart): number {
          print("total in a string");
          return cart.total();
        }
        """,
    "go/cart.go": """\
        package shop
        const LIMIT = 10
        type Cart struct {
            price int
        }
        func (c *Cart) total() int {
            var scratch = c.price
            return scratch + 1
        }
        // total in a comment
        func checkout(cart *Cart) int {
            print("total in a string")
            return cart.total()
        }
        """,
    "rust/cart.rs": """\
        const LIMIT: u32 = 10;
        struct Cart {
            price: u32,
        }
        impl Cart {
            fn total(&self) -> u32 {
                let scratch = self.price;
                return scratch + 1;
            }
        }
        // total in a comment
        fn checkout(cart: &Cart) -> u32 {
            println!("total in a string");
            cart.total()
        }
        """,
    "c/cart.c": """\
        #define LIMIT 10
        struct Cart {
            int price;
        };
        int total(struct Cart *cart) {
            int scratch = cart->price;
            return scratch + 1;
        }
        /* total in a comment */
        int checkout(struct Cart *cart) {
            puts("total in a string");
            return total(cart);
        }
        """,
    "cpp/cart.cpp": """\
        constexpr int LIMIT = 10;
        class Cart {
            int price;
            int total() const {
                int scratch = price;
                return scratch + 1;
            }
        };
        // total in a comment
        int checkout(const Cart &cart) {
            puts("total in a string");
            return cart.total();
        }
        """,
    "csharp/Cart.cs": """\
        class Cart {
            const int LIMIT = 10;
            int price;
            int total() {
                var scratch = price;
                return scratch + 1;
            }
            // total in a comment
            static int checkout(Cart cart) {
                Print("total in a string");
                return cart.total();
            }
        }
        """,
    "kotlin/cart.kt": """\
        const val LIMIT = 10
        class Cart(val price: Int) {
            fun total(): Int {
                val scratch = price
                return scratch + 1
            }
        }
        // total in a comment
        fun checkout(cart: Cart): Int {
            println("total in a string")
            return cart.total()
        }
        """,
    "ruby/cart.rb": """\
        LIMIT = 10
        class Cart
          def initialize
            @price = 0
          end
          def total()
            scratch = @price
            return scratch + 1
          end
        end
        # total in a comment
        def checkout(cart)
          puts "total in a string"
          cart.total
        end
        """,
    "php/cart.php": """\
        <?php
        const LIMIT = 10;
        class Cart {
            private int $price = 0;
            public function total(): int {
                $scratch = $this->price;
                return $scratch + 1;
            }
        }
        // total in a comment
        function checkout(Cart $cart): int {
            echo "total in a string";
            return $cart->total();
        }
        """,
}
PROGRAMS = {path: dedent(source) for path, source in PROGRAMS.items()}
each_language = pytest.mark.parametrize("path", PROGRAMS)


@pytest.fixture(scope="module")
def view(tmp_path_factory):
    folder = tmp_path_factory.mktemp("languages")
    repository, commit = make_repository(folder / "git", PROGRAMS)
    return Index(repository, folder / "cache").at(commit)


def line_of(path, text):
    return next(number for number, line in enumerate(PROGRAMS[path].split("\n"), 1) if text in line)


def total(path):
    return "total" if path.endswith(".c") else "Cart.total"


@each_language
def test_search_symbol_shows_the_source_and_its_owner(view, path):
    found = view.search_symbol("total", within=path)
    assert found.startswith(f"{path}:{line_of(path, 'scratch') - 1}-")
    assert f" {total(path)}\n" in found
    assert "scratch + 1" in found
    assert "checkout" not in found


@each_language
def test_search_symbol_knows_fields_and_constants_but_not_locals(view, path):
    assert "field Cart.price" in view.search_symbol("Cart.price", within=path)
    assert f"{path}:{line_of(path, 'LIMIT')}-{line_of(path, 'LIMIT')} " in view.search_symbol("LIMIT", path)
    assert view.search_symbol("scratch", within=path).startswith("No definition")


@each_language
def test_find_references_skips_the_definition_comments_and_strings(view, path):
    block = view.find_references("total").split(f"{path}\n")[1].split("\n")
    assert "checkout (" in block[0]
    assert block[1].startswith(f"    {line_of(path, 'in a string') + 1}|")
    assert not "".join(block[2:3]).startswith(" ")


@each_language
def test_search_text_names_the_enclosing_function(view, path):
    found = view.search_text(r"scratch \+ \d", path)
    assert f"  in {total(path)} (" in found
    assert f"    {line_of(path, 'scratch + 1')}|" in found


@each_language
def test_outline_has_signatures_and_no_bodies(view, path):
    outline = view.outline(path)
    assert all(
        word in outline for word in ("LIMIT", "Cart", "total(", "checkout", "(cart" if "js" in path else "(")
    )
    assert "scratch" not in outline


@each_language
def test_read_file_and_list_files(view, path):
    lines = PROGRAMS[path].splitlines()
    assert view.read_file(path, 2, 3) == f"{path} ({len(lines)} lines)\n2|{lines[1]}\n3|{lines[2]}"
    assert view.list_files(path.partition("/")[0]) == path


@each_language
def test_locate_finds_a_place_or_suggests_one(view, path):
    place = view.locate(path, total(path))
    assert place.start == line_of(path, "scratch") - 1
    assert "scratch + 1" in place.source
    with pytest.raises(ToolError, match=rf"(?s)does not define totl.*{path}:\d+-\d+ \w+ {total(path)}"):
        view.locate(path, "totl")


@each_language
def test_an_edit_reports_only_the_syntax_error_that_it_brings(path):
    content = PROGRAMS[path].encode()
    assert "syntax error" not in apply_edit(path, content, "scratch + 1", "scratch + 2").note
    note = apply_edit(path, content, "scratch + 1", "(scratch + 2").note
    assert f"syntax error at line {line_of(path, 'scratch + 1')}:" in note


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("a.py", "a, b = 1, 2\nx.y = 3\nd['k'] = 4", "variable a, variable b"),
        (
            "a.py",
            "def f():\n  def g(): pass\n  class C: n = 1",
            "function f, function f.g, class f.C, field f.C.n",
        ),
        ("a.js", "Box.prototype.get = function () { var x = 1 }", "method Box.get"),
        ("a.js", "exports.run = () => {}; const fs = require('fs')", "function run"),
        (
            "a.js",
            "module.exports = function () { function inner() {} }",
            "function exports, function exports.inner",
        ),
        (
            "a.js",
            "const api = { get() {}, put: () => 1, n: 2 }",
            "variable api, function api.get, function api.put",
        ),
        ("a.js", "(function () { var A = {}; each(() => { var b }) })()", "constant A"),
        ("a.js", "class A { #p = 1; go = () => {} }", "class A, field A.#p, method A.go"),
        ("a.ts", "enum E { A, B = 2 } type T = string", "type E, field E.A, field E.B, type T"),
        (
            "a.ts",
            "namespace N { interface I { x: 1; f(): void } }",
            "module N, class N.I, field N.I.x, method N.I.f",
        ),
        ("a.tsx", "export const App = () => <p>hi</p>", "function App"),
        (
            "a.go",
            "package a\nfunc (s *Set[T]) Add(v T) {}\nvar a, b int",
            "method Set.Add, variable a, variable b",
        ),
        ("a.go", "package a\ntype R interface { Read() }", "type R, method R.Read"),
        ("a.rs", "impl<T> Show for a::Box<T> { fn show() {} }", "impl a.Box, method a.Box.show"),
        (
            "a.rs",
            "mod m { enum E { A } macro_rules! go { () => {} } }",
            "module m, class m.E, field m.E.A, macro m.go",
        ),
        ("A.java", "enum A { X; int a, b; A() {} }", "class A, field A.X, field A.a, field A.b, method A.A"),
        (
            "a.c",
            "char *dup(char *s); void (*hook)(void); int a, *b;",
            "prototype dup, variable hook, variable a, variable b",
        ),
        ("a.c", "typedef struct { int x; } point;", "type point, field point.x"),
        ("a.c", "typedef struct node { int x; } node;", "type node, class node, field node.x"),
        ("a.c", "enum color { RED };", "type color, field color.RED"),
        ("a.cpp", "template <class T> T &Box<T>::get() {} Box::~Box() {}", "method Box.get, method Box.~Box"),
        (
            "a.h",
            "namespace n { struct A { bool operator==(A); }; }",
            "module n, class n.A, prototype n.A.operator==",
        ),
        (
            "A.cs",
            "namespace N { enum E { X } class A { int a, b; int P { get { var c = 1; } } } }",
            "module N, class N.E, field N.E.X, class N.A, field N.A.a, field N.A.b, field N.A.P",
        ),
        (
            "a.kt",
            "object A {\n  fun `is empty`() {}\n}\ntypealias T = A",
            "class A, method A.is empty, type T",
        ),
        (
            "a.rb",
            "module M\n  def self.open; end\n  def empty?; end\nend",
            "class M, method M.open, method M.empty?",
        ),
        (
            "a.php",
            "<?php trait T { const X = 1; function __construct(private $id) {} }",
            "class T, field T.X, method T.__construct, field T.id",
        ),
    ],
)
def test_each_way_of_defining_a_name(path, source, expected):
    symbols = extract(language_for(path), source.encode())
    assert ", ".join(f"{symbol.kind} {symbol.qualified}" for symbol in symbols) == expected


def test_a_span_takes_in_decorators_and_a_signature_does_not():
    source = b"@cached\ndef f(a,  # first\n      b):\n    # why\n    return a\n"
    (symbol,) = extract(language_for("a.py"), source)
    assert (symbol.start, symbol.line, symbol.end, symbol.signature) == (1, 2, 5, "def f(a, b)")
