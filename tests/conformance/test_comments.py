import pytest


def test_a_description_becomes_a_comment_and_the_type_stays_known(anywhere):
    job = (
        "source: {files: in/*.csv}\ncolumns: {id: {type: smallint, description: %s}, opens: {type: time, "
        "description: When}}\ntarget: t"
    )
    for number, text in enumerate(("First", "The sender; a number")):
        anywhere.write({f"in/{number}.csv": f"id,opens\n{number},10:00\n"})
        anywhere.job(job % text)
        anywhere.load()
    assert anywhere.types("t") == {"id": "smallint", "opens": "time"}
    if anywhere.engine == "duckdb":
        ((comment,),) = anywhere.sql("SELECT comment FROM duckdb_columns() WHERE table_name = 't' LIMIT 1")
    else:
        with anywhere.session() as session:
            comment = session.connection.describe(anywhere._name(session, "t"))[0].comment
    assert comment.startswith(text)


@pytest.mark.only_on("fakesnow")
def test_widening_keeps_a_comment_beside_the_note_of_its_type(anywhere):
    for number, column in enumerate(["{type: integer, description: Pieces}", "bigint", "'decimal(30,0)'"]):
        anywhere.job(f"source: {{files: in}}\ncolumns: {{n: {column}}}\ntarget: t")
        anywhere.write({f"in/{number}.csv": f"n\n{number}\n"})
        anywhere.load()
    with anywhere.session() as session:
        (column,) = session.connection.describe(anywhere._name(session, "t"))
    assert (str(column.type), column.comment) == ("decimal(30,0)", "Pieces")
