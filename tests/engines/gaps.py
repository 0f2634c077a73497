"""The conformance tests that a stand-in engine does not run, each with the reason."""

from fnmatch import fnmatchcase

# By engine, then by a pattern for the test's name.
GAPS = {
    "fakesnow": {},
    "spark": {
        "test_changing_*": "UPDATE and DELETE need Delta, whose jars pyspark lacks; Sail runs this",
        "test_merge_*": "MERGE needs Delta, whose jars pyspark lacks; Sail runs this",
        "test_overwrite_where_*": "REPLACE WHERE needs Delta, whose jars pyspark lacks; Sail runs this",
        "test_each_mode_runs_as_compiled*-merge*": "MERGE needs Delta; Sail runs this",
        "test_each_mode_runs_as_compiled*-where?": "REPLACE WHERE needs Delta; Sail runs this",
    },
    # Real Spark runs each of these, on Parquet tables.
    "sail": {
        "test_conversion_table*-smallint?": "its decimals take no exponent",
        "test_conversion_table*-integer?": "its decimals take no exponent",
        "test_conversion_table*-decimal(6,2)?": "its decimals take no exponent",
        "test_regexp_replace_changes_*": "it has no escape for a dollar sign in a replacement",
        "test_nested_arrays_chain_*": "it cannot cast a variant to an array",
        "test_paths_keep_digits_*": "it cannot cast a variant to a map",
        "test_each_kind_fills_*": "a variant cast to text keeps its quotes",
        "test_a_wider_type_widens_*": "it cannot replace a decimal column with another",
        "test_more_decimals_widen_*": "it cannot replace a decimal column with another",
        "test_another_change_takes_*-types2-*": "it cannot replace a decimal column with another",
        "test_a_description_becomes_*": "it cannot change a column's comment",
        "test_append_reads_each_file_once_*": "it cannot add a column",
        "test_first_values_type_a_key_that_was_null*": "it cannot replace a text column with a variant",
        "test_the_first_format_is_migrated*": "it cannot add a column",
        "test_overwrite_of_partitions_*": "it has no INSERT OVERWRITE ... PARTITION",
        "test_each_target_overwrites_only_*": "it has no INSERT OVERWRITE ... PARTITION",
        "test_changing_partitions_*": "it has no INSERT OVERWRITE ... PARTITION",
        "test_each_mode_runs_as_compiled*-partitions?": "it has no INSERT OVERWRITE ... PARTITION",
        "test_each_function_as_printed_*": "it has no SQL functions",
    },
}

# Real Spark takes up to half a minute for each, and CI has an hour. Sail runs them, or Spark a case like it.
SLOW_ON_SPARK = (
    "test_a_value_that_is_not_written_gives_no_type[[]spark-x-*",
    "test_a_value_that_is_not_written_gives_no_type[[]spark-7-7-filter*",
    "test_another_change_takes_*-types[03]-*",
    "test_the_message_leads_with_the_cause_*-rejects1?",
    "test_each_target_overwrites_only_*--1?",
    "test_tables_are_compared_in_*-bigint?",
    "test_a_later_value_that_does_not_convert_*",
    "test_each_guard_holds_on_a_long_record*",
    "test_a_reference_that_cannot_be_checked_*",
)
GAPS["spark"] |= dict.fromkeys(SLOW_ON_SPARK, "slow, and left to Sail or to a case like it")


def gap_of(engine, test):
    return next(
        (reason for pattern, reason in GAPS.get(engine, {}).items() if fnmatchcase(test, pattern)), None
    )
