/* The parsers of the kernel's records and of annotations, on literal big-endian bytes. */
#include "src/perfdata/annotations.h"
#include "src/perfdata/kernel_records.h"
#include "tests/unit/unit.h"

#include <endian.h>

#define BODY(literal)                                                                           \
    ((struct cursor){(const uint8_t *)(literal), sizeof(literal) - 1, BYTE_ORDER != BIG_ENDIAN, \
                     false})
#define U32(low_byte) "\0\0\0" low_byte
#define U64(low_byte) "\0\0\0\0\0\0\0" low_byte
#define MMAP_START U32("\1") U32("\2") U64("\3") U64("\4") U64("\5")
#define AUXCAP_TYPE(number) (UINT64_C(0x6175786361700000) + (number))

static void assert_text(struct cursor cursor, const char *expected)
{
    AUTO_FREE char *text = cursor_text(cursor);

    assert_string_equal(text, expected);
}

TEST(mmap_and_mmap2)
{
    struct mmap_record mmap;

    assert_true(mmap_record_parse(1, 0x2000, BODY(MMAP_START "/a\0"), &mmap));
    assert_true(mmap.pid == 1 && mmap.tid == 2 && mmap.is_data && !mmap.inode);
    assert_true(mmap.start == 3 && mmap.size == 4 && mmap.offset == 5);
    assert_text(mmap.path, "/a");

    assert_true(mmap_record_parse(
        10, 0, BODY(MMAP_START U32("\6") U32("\7") U64("\10") U64("\11") U32("\5") U32("\2") "/b"),
        &mmap));
    assert_true(mmap.major == 6 && mmap.minor == 7 && mmap.inode == 8 && mmap.generation == 9);
    assert_true(mmap.protection == 5 && mmap.flags == 2 && !mmap.is_data && !mmap.build_id.size);
    assert_text(mmap.path, "/b");
    assert_false(mmap_record_parse(10, 0, BODY(MMAP_START "/a\0"), &mmap));
}

TEST(mmap2_with_a_build_id_that_claims_too_much)
{
    struct mmap_record mmap;

    assert_true(mmap_record_parse(
        10, 0x4000, BODY(MMAP_START "\377\0\0\0abcdefghijklmnopqrst" U32("\5") U32("\2") "/c"),
        &mmap));
    assert_int_equal(mmap.build_id.size, 20);
    assert_memory_equal(mmap.build_id.bytes, "abcdefghijklmnopqrst", 20);
    assert_text(mmap.path, "/c");
}

TEST(records_about_tasks)
{
    struct comm_record comm;
    struct task_record task;
    struct switch_record change;
    struct itrace_start_record start;

    assert_true(comm_record_parse(0x2000, BODY(U32("\1") U32("\2") "ls\0x"), &comm));
    assert_true(comm.pid == 1 && comm.tid == 2 && comm.is_exec);
    assert_text(comm.name, "ls");
    assert_false(comm_record_parse(0, BODY(U32("\1")), &comm));

    assert_true(task_record_parse(BODY(U32("\1") U32("\2") U32("\3") U32("\4") U64("\5")), &task));
    assert_true(task.pid == 1 && task.parent_pid == 2 && task.tid == 3 && task.parent_tid == 4);
    assert_int_equal(task.time, 5);
    assert_false(task_record_parse(BODY(U64("\1") U64("\2")), &task));

    assert_true(switch_record_parse(14, 0x2000, BODY(""), &change));
    assert_true(change.is_out && !change.is_preempted && change.other_tid == -1);
    assert_true(switch_record_parse(15, 0x6000, BODY(U32("\1") U32("\2")), &change));
    assert_true(change.is_preempted && change.other_pid == 1 && change.other_tid == 2);
    assert_false(switch_record_parse(15, 0, BODY(""), &change));

    assert_true(itrace_start_record_parse(BODY(U32("\1") U32("\2")), &start));
    assert_true(start.pid == 1 && start.tid == 2);
}

TEST(records_about_trace)
{
    struct aux_record aux;
    struct text_poke_record poke;

    assert_true(aux_record_parse(BODY(U64("\1") U64("\2") U64("\4")), &aux));
    assert_true(aux.offset == 1 && aux.size == 2 && aux.flags == 4);
    assert_false(aux_record_parse(BODY(U64("\1") U64("\2")), &aux));

    assert_true(text_poke_record_parse(BODY(U64("\7") "\0\1\0\2xyz"), &poke));
    assert_int_equal(poke.address, 7);
    assert_text(poke.old_bytes, "x");
    assert_text(poke.new_bytes, "yz");
    assert_false(text_poke_record_parse(BODY(U64("\7") "\0\1\0\3xyz"), &poke));

    assert_int_equal(lost_record_count(BODY(U64("\1") U64("\2"))), 2);
    assert_int_equal(lost_samples_record_count(0, BODY(U64("\3"))), 3);
    assert_int_equal(lost_samples_record_count(0x8000, BODY(U64("\3"))), 0);
    assert_int_equal(hw_id_record_value(BODY(U64("\4"))), 4);
}

TEST(annotations_are_parsed)
{
    struct annotations found = {0};

    annotations_add(&found, 1, BODY(U32("\2") "no"));
    annotations_add(&found, AUXCAP_TYPE(1), BODY(U32("\4") "yes\0"));
    assert_string_equal(found.filter, "yes");

    annotations_add(&found, AUXCAP_TYPE(2),
                    BODY(U32("\2") "\377\377\377\377" U32("\13") U32("\7") U32("\5")));
    assert_true(found.end.reason == END_SIGNAL && found.end.status == -1);
    assert_true(found.end.signal == 11 && found.end.tid == 7 && found.end.error == 5);
    annotations_add(&found, AUXCAP_TYPE(2), BODY(U32("\77")));
    assert_int_equal(found.end.reason, END_NOT_STORED);

    /* The last string claims more bytes than the record has. */
    annotations_add(&found, AUXCAP_TYPE(3),
                    BODY(U64("\1") U32("\2") U32("\3") U64("\4") U64("\5")
                             U32("\1") "k" U32("\1") "t" U32("\77") "r"));
    assert_int_equal(found.gaps.count, 1);

    const struct known_gap *gap = found.gaps.items;
    assert_true(gap->count == 1 && gap->cpu == 2 && gap->tid == 3 && gap->from == 4 &&
                gap->to == 5);
    assert_string_equal(gap->kind, "k");
    assert_string_equal(gap->text, "t");
    assert_string_equal(gap->remedy, "");
    annotations_free(&found);
}

TEST(an_end_annotation_is_an_event_update)
{
    const struct {
        struct perf_event_header header;
        uint64_t type, event_id;
        int32_t fields[8];
    } expected = {{78, 0, 56}, AUXCAP_TYPE(2), 9, {5, -1, 2, 3, 28, 0, 7, 2}};
    struct buffer records = {0};

    annotation_put_end(&records, 9,
                       &(struct recording_end){END_WRITE_ERROR, -1, 2, 3, 28, 0, 7, false, true});
    assert_int_equal(records.size, sizeof expected);
    assert_memory_equal(records.bytes, &expected, sizeof expected);
    buffer_free(&records);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(mmap_and_mmap2),
        cmocka_unit_test(mmap2_with_a_build_id_that_claims_too_much),
        cmocka_unit_test(records_about_tasks),
        cmocka_unit_test(records_about_trace),
        cmocka_unit_test(annotations_are_parsed),
        cmocka_unit_test(an_end_annotation_is_an_event_update),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
