/* The packed formats: numbers, chunks of totals and the journal's batches. */
#include "postgres.h"

#include "common/scoring/chunk.h"
#include "common/storage/batch.h"
#include "test/unit/unit.h"

#define CASES 2000
#define BYTES(literal) ((Text){literal, sizeof(literal) - 1})

static int64
any_int64(void)
{
	int64 size = (int64) random_bits((int) random_between(0, 63));

	return random_bits(1) ? size : -size - 1;
}

static int128
any_int128(void)
{
	return random_bits(1) ? any_int64() : (int128) ((uint128) any_int64() << 64 | random_bits(64));
}

/* A block of exactly that size, so that the sanitizer sees any read past its end. */
static Text
any_bytes(int length)
{
	char *bytes = palloc(length);

	for (int i = 0; i < length; i++)
		bytes[i] = (char) random_bits(8);
	return (Text){bytes, length};
}

static Text
first_bytes(Text text, int length)
{
	return (Text){memcpy(palloc(length), text.data, length), length};
}

static void
numbers_come_back_and_take_a_byte_for_seven_bits(void **state)
{
	for (int bits = 0; bits <= 128; bits++)
	{
		uint128 largest = bits == 0 ? 0 : ~(uint128) 0 >> (128 - bits);
		int128 values[] = {(int128) largest, (int128) ~largest, any_int128()};
		ByteBuffer buffer = {HEAP};

		buffer_add(&buffer, "\x01", 1);
		buffer_add_number(&buffer, largest);
		assert_int_equal(buffer.length - 1, Max(1, (bits + 6) / 7));
		for (int i = 0; i < lengthof(values); i++)
			buffer_add_signed(&buffer, values[i]);

		Unpacker from = unpack_begin(buffer_text(&buffer), 1, "numbers");

		assert_true(unpack_number(&from) == largest);
		for (int i = 0; i < lengthof(values); i++)
			assert_true(unpack_signed(&from) == values[i]);
		assert_raises(unpack_number(&from), "stored numbers are damaged");
	}
}

static void
a_number_without_an_end_is_damage(void **state)
{
	char bytes[30];

	memset(bytes, 0x80, sizeof(bytes));
	bytes[sizeof(bytes) - 1] = 0;

	Unpacker from = unpack_begin((Text){bytes, sizeof(bytes)}, 0x80, "numbers");

	assert_raises(unpack_number(&from), "damaged");
}

static void
assert_chunk_holds(Text chunk, const ChunkEntry *entries, int count)
{
	ChunkReader reader = chunk_open(chunk);
	ChunkEntry found;

	for (const ChunkEntry *entry = entries; entry < entries + count; entry++)
	{
		assert_true(chunk_next(&reader, &found));
		assert_true(text_equal(found.item, entry->item));
		assert_int_equal(found.signal, entry->signal);
		assert_memory_equal(&found.total, &entry->total, sizeof(Total));
	}
	assert_false(chunk_next(&reader, &found));
}

static Text
chunk_of(const ChunkEntry *entries, int count)
{
	ByteBuffer chunk = {HEAP};

	for (int i = 0; i < count; i++)
		chunk_append(&chunk, &entries[i]);
	return buffer_text(&chunk);
}

/* Stored databases hold these bytes, which were worked out by hand from the format. */
static void
chunks_keep_the_bytes_of_version_2(void **state)
{
	const ChunkEntry entries[] = {
		{BYTES("mug"), 1, plain_total(300)},
		{BYTES("x"), 1, plain_total(-1)},
		{BYTES("y"), 2, {.sum = -2 * MILLION, .people = -2}},
		{BYTES("z"), 64, {.sum = MILLION, .lines = 1, .quantity = MILLION / 2, .amount = 30000}}};
	Text bytes = BYTES("\x02"
	                   "\x02mug\x02\xac\x02"
	                   "\x00x\x03\x00\x01"
	                   "\x00y\x05\x21\x00\x03"
	                   "\x00z\x81\x01\x86\x02\x64\x06");

	assert_true(text_equal(chunk_of(entries, 4), bytes));
	assert_chunk_holds(bytes, entries, 4);
}

static void
version_1_is_read_and_merged(void **state)
{
	ChunkEntry entries[] = {
		{BYTES("mug"), 1, {.sum = (int128) 300 * MILLION, .lines = 300, .unpriced = 300}},
		{BYTES("x"), 64, {.sum = -65, .lines = 2, .unpriced = 2}}};
	ChunkEntry later = {BYTES("mug"), 1, plain_total(1)};
	Text bytes = BYTES("\x01"
	                   "\x02mug\x02\xac\x02"
	                   "\x00x\x81\x01\x02\x81\x01");
	ItemTable totals;

	assert_chunk_holds(bytes, entries, 2);
	totals_init(&totals);
	totals_add_chunk(&totals, bytes);
	totals_add_chunk(&totals, chunk_of(&later, 1));
	total_add(&entries[0].total, &later.total);
	assert_chunk_holds(totals_pack(&totals), entries, 2);
}

static void
a_total_of_zeros_is_left_out(void **state)
{
	assert_chunk_holds(chunk_of(&(ChunkEntry){BYTES("mug"), 1}, 1), NULL, 0);
}

/* Each field is often one that the format can leave out or shorten. */
static int64
any_count(int64 lines)
{
	return random_bits(1) ? lines : random_bits(1) ? 0 : any_int64();
}

static int128
any_millionths(int64 count)
{
	if (random_bits(1))
		return (int128) any_count(count) * MILLION;
	return random_bits(1) ? random_between(-999, 999) * 10000 : any_int128();
}

static ChunkEntry
any_entry(void)
{
	Total total = {.lines = random_bits(1) ? random_between(-200, 200) : any_int64()};

	total.unpriced = any_count(total.lines);
	total.people = any_count(total.lines);
	total.sum = any_millionths(random_bits(1) ? total.lines : total.people);
	total.quantity = any_millionths(total.lines);
	total.amount = any_millionths(0);
	total.lines += total_is_zero(&total);
	return (ChunkEntry){any_bytes(random_bits(2) ? (int) random_between(1, 20) : MAX_ITEM_BYTES),
	                    random_between(1, PG_INT16_MAX), total};
}

static void
chunks_come_back(void **state)
{
	static ChunkEntry entries[CASES];

	for (int i = 0; i < CASES; i++)
		entries[i] = any_entry();
	assert_chunk_holds(chunk_of(entries, CASES), entries, CASES);
}

static void
a_chunk_that_ends_within_an_entry_raises(void **state)
{
	ChunkEntry entry = {BYTES("mug"), 300, {any_int128() | 1, 1000}};
	Text chunk = chunk_of(&entry, 1);

	for (volatile int length = 2; length < chunk.length; length++)
	{
		ChunkReader reader = chunk_open(first_bytes(chunk, length));

		assert_raises(chunk_next(&reader, &entry), "stored totals are damaged");
	}
	assert_raises(chunk_open(BYTES("")), "damaged");
	assert_raises(chunk_open(BYTES("\x03")), "unknown format version 3");
}

static OutcomeCounts
any_outcomes(void)
{
	return (OutcomeCounts){any_int64(), any_int64(), any_int64(),
	                       any_int64(), any_int64(), any_int64()};
}

static TimestampTz
any_time(void)
{
	return random_bits(2) ? any_int64() : random_bits(1) ? DT_NOBEGIN : DT_NOEND;
}

static Batch
any_batch(void)
{
	Batch batch = {(int64) random_bits(63), any_time(), any_outcomes()};

	while (random_bits(1))
	{
		WindowCounts *counts = palloc(sizeof(WindowCounts));

		*counts = (WindowCounts){random_bits(1) ? PERIOD_HOUR : PERIOD_DAY,
		                         any_time(),
		                         random_bits(1),
		                         any_bytes((int) random_bits(8)),
		                         any_bytes((int) random_bits(2) * FINGERPRINT_BYTES),
		                         any_bytes((int) random_bits(8))};
		batch.windows = lappend(batch.windows, counts);
	}
	while (random_bits(1))
	{
		ReadPosition *position = palloc(sizeof(ReadPosition));

		*position = (ReadPosition){(int32) random_bits(31),    (int32) random_bits(31),
		                           (int64) random_bits(63),    any_int64(),
		                           {any_int64(), any_int64()}, any_time()};
		batch.positions = lappend(batch.positions, position);
	}
	while (random_bits(1))
	{
		SourceCounts *source = palloc(sizeof(SourceCounts));

		*source = (SourceCounts){(int32) random_bits(31), any_outcomes()};
		batch.sources = lappend(batch.sources, source);
	}
	return batch;
}

static void
assert_same_batch(const Batch *a, const Batch *b)
{
	assert_true(a->sequence == b->sequence && a->counted_at == b->counted_at);
	assert_memory_equal(&a->outcomes, &b->outcomes, sizeof(OutcomeCounts));
	assert_int_equal(list_length(a->windows), list_length(b->windows));
	assert_int_equal(list_length(a->positions), list_length(b->positions));
	assert_int_equal(list_length(a->sources), list_length(b->sources));
	for (int i = 0; i < list_length(a->windows); i++)
	{
		const WindowCounts *x = list_nth(a->windows, i), *y = list_nth(b->windows, i);

		assert_true(x->unit == y->unit && x->start == y->start && x->recorded == y->recorded);
		assert_true(text_equal(x->chunk, y->chunk) && text_equal(x->ids, y->ids));
		assert_true(text_equal(x->breakdown, y->breakdown));
	}
	for (int i = 0; i < list_length(a->positions); i++)
		assert_memory_equal(list_nth(a->positions, i), list_nth(b->positions, i),
		                    sizeof(ReadPosition));
	for (int i = 0; i < list_length(a->sources); i++)
	{
		const SourceCounts *x = list_nth(a->sources, i), *y = list_nth(b->sources, i);

		assert_int_equal(x->source_id, y->source_id);
		assert_memory_equal(&x->outcomes, &y->outcomes, sizeof(OutcomeCounts));
	}
}

static void
batches_come_back(void **state)
{
	for (int i = 0; i < CASES; i++)
	{
		Batch batch = any_batch();

		assert_same_batch(batch_unpack(batch_pack(&batch)), &batch);
	}
}

static void
assert_other_lengths_raise(Text packed)
{
	char *longer = memcpy(palloc0(packed.length + 1), packed.data, packed.length);

	for (volatile int length = 0; length < packed.length; length++)
		assert_raises(batch_unpack(first_bytes(packed, length)), "stored commits are damaged");
	assert_raises(batch_unpack((Text){longer, packed.length + 1}), "damaged");
}

static void
a_batch_that_is_too_short_or_too_long_raises(void **state)
{
	for (int i = 0; i < 20; i++)
	{
		Batch batch = any_batch();

		assert_other_lengths_raise(batch_pack(&batch));
	}
	assert_raises(batch_unpack(BYTES("\x09")), "unknown format version 9");
}

int
main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_come_back_and_take_a_byte_for_seven_bits),
		cmocka_unit_test(a_number_without_an_end_is_damage),
		cmocka_unit_test(chunks_keep_the_bytes_of_version_2),
		cmocka_unit_test(version_1_is_read_and_merged),
		cmocka_unit_test(a_total_of_zeros_is_left_out),
		cmocka_unit_test(chunks_come_back),
		cmocka_unit_test(a_chunk_that_ends_within_an_entry_raises),
		cmocka_unit_test(batches_come_back),
		cmocka_unit_test(a_batch_that_is_too_short_or_too_long_raises),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
