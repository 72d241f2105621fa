/*
 * Stand-ins for the server's errors and memory contexts. palloc, StringInfo and snprintf come from
 * the libraries that PostgreSQL builds for its client programs, where palloc is malloc.
 */
#include "postgres.h"

#include "common/pg_prng.h"
#include "nodes/pg_list.h"

#include "test/unit/unit.h"

sigjmp_buf *PG_exception_stack;

/* All contexts are the same, and nothing is freed with them. */
static max_align_t only_context;
MemoryContext CurrentMemoryContext = (MemoryContext) &only_context;
MemoryContext TopMemoryContext = (MemoryContext) &only_context;

static char error_message[1024];

/* AddressSanitizer looks for this. As no context is ever freed, leak reports would be noise. */
const char *
__asan_default_options(void) /* NOLINT(bugprone-reserved-identifier) */
{
	return "detect_leaks=0";
}

static pg_prng_state *
generator(void)
{
	static pg_prng_state state;
	static bool seeded;

	if (!seeded)
	{
		const char *seed = getenv("SEED");

		pg_prng_seed(&state, seed != NULL ? strtoull(seed, NULL, 10) : 1);
		seeded = true;
	}
	return &state;
}

uint64
random_bits(int count)
{
	return count == 0 ? 0 : pg_prng_uint64(generator()) >> (64 - count);
}

int64
random_between(int64 low, int64 high)
{
	return (int64) (low + pg_prng_uint64_range(generator(), 0, (uint64) high - low));
}

void *
MemoryContextAlloc(MemoryContext context, Size size)
{
	return palloc(size);
}

void *
MemoryContextAllocZero(MemoryContext context, Size size)
{
	return palloc0(size);
}

void *
MemoryContextAllocHuge(MemoryContext context, Size size)
{
	return palloc(size);
}

char *
MemoryContextStrdup(MemoryContext context, const char *string)
{
	return pstrdup(string);
}

void *
repalloc_huge(void *pointer, Size size)
{
	return repalloc(pointer, size);
}

List *
lappend(List *list, void *element)
{
	if (list == NIL)
		list = memcpy(palloc(sizeof(List)), &(List){T_List}, sizeof(List));
	list->elements = repalloc(list->elements, ++list->length * sizeof(ListCell));
	llast(list) = element;
	return list;
}

bool
errstart(int level, const char *domain)
{
	return level >= ERROR;
}

bool
errstart_cold(int level, const char *domain)
{
	return errstart(level, domain);
}

int
errcode(int code)
{
	return 0;
}

int
errmsg(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error_message, sizeof(error_message), format, arguments);
	va_end(arguments);
	return 0;
}

int errmsg_internal(const char *format, ...) __attribute__((alias("errmsg")));

int
errdetail(const char *format, ...)
{
	return 0;
}

int errhint(const char *format, ...) __attribute__((alias("errdetail")));

void
errfinish(const char *file, int line, const char *function)
{
	if (PG_exception_stack != NULL)
		siglongjmp(*PG_exception_stack, 1);
	fail_msg("ERROR at %s:%d: %s", file, line, error_message);
}

const char *
last_error_message(void)
{
	return error_message;
}

void
#if PG_VERSION_NUM >= 160000
ExceptionalCondition(const char *condition, const char *file, int line)
#else
ExceptionalCondition(const char *condition, const char *type, const char *file, int line)
#endif
{
	fprintf(stderr, "TRAP: Assert(%s) failed at %s:%d\n", condition, file, line);
	abort();
}
