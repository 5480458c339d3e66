import msgspec
import pytest
import tomli

from catalog_layout.errors import DeclarationError
from catalog_layout.schema.declarations import Tributary, declared_tables
from catalog_layout.schema.names import BUCKETS
from catalog_layout.schema.tables import Column, Table

N = (Column("n", "int"),)


def load(*tables, tributary="lab"):
    text = "".join(f"[[{tributary}.tables]]\ncolumns = {{n = 'int'}}\n{t}\n" for t in tables)
    return declared_tables(msgspec.convert(tomli.loads(text), dict[str, Tributary]))


def test_names_are_derived_from_the_place():
    (table,) = load("bucket = 'result-clean'\nfolder = 'software-versions'", tributary="seq-auto")
    assert str(table) == "seq_auto_catalog.result_clean_software_versions"
    assert table.location == "seq-auto/result-clean/software-versions"


@pytest.mark.parametrize("folder", ["Meta", "a b", "a/b", "..", "año", "", "a\n", "x" * 250])
def test_an_illegal_folder_is_refused(folder):
    with pytest.raises(DeclarationError, match="folder"):
        Table("lab", "input-clean", folder, N)


def test_two_folders_that_give_one_name_are_refused():
    with pytest.raises(DeclarationError, match=r"a-b and .*a_b both give"):
        load("bucket = 'input-clean'\nfolder = 'a-b'", "bucket = 'input-clean'\nfolder = 'a_b'")


@pytest.mark.parametrize("prefix", [*BUCKETS, *(bucket.replace("-", "_") for bucket in BUCKETS)])
def test_bucket_prefixes_are_reserved(prefix):
    with pytest.raises(DeclarationError, match="reserved"):
        load(f"name = '{prefix}_mine'")


def test_a_table_can_be_added_by_name():
    assert load("name = 'input_rawness'")[0].location == "lab/named/input_rawness"


def test_a_name_or_a_prefix_cannot_override_the_derived_name():
    with pytest.raises(DeclarationError, match="either"):
        load("bucket = 'input-clean'\nfolder = 'meta'\nname = 'meta'")
    with pytest.raises(msgspec.ValidationError, match="prefix"):
        load("bucket = 'input-clean'\nfolder = 'meta'\nprefix = 'input'")


@pytest.mark.parametrize("kind", ["ubigint", "json", "timestamptz", "decimal(39,0)", "int); --"])
def test_types_that_some_reader_lacks_are_refused(kind):
    with pytest.raises(DeclarationError, match="Type"):
        Column("n", kind)


def test_a_partition_key_is_not_also_a_column():
    with pytest.raises(DeclarationError, match="twice"):
        Table("lab", "input-clean", "meta", N, N)
