/*
 * What every unit test includes after postgres.h: cmocka, seeded random numbers and a way to expect
 * an ERROR.
 *
 * A test is linked with the source of every header of ours that it includes, at any depth. If the
 * linker then misses a function of the server's, add a stand-in to unit.c or to the test.
 */
#ifndef RANKING_UNIT_H
#define RANKING_UNIT_H

#include <setjmp.h>

#include <cmocka.h>

/* These depend only on $SEED. Only the main thread may call them. */
extern uint64 random_bits(int count);               /* from 0 to 64 */
extern int64 random_between(int64 low, int64 high); /* inclusive */

/* Fails the test unless the statement raises an ERROR whose message contains the words. */
#define assert_raises(statement, words)                                                            \
	do                                                                                             \
	{                                                                                              \
		sigjmp_buf on_error;                                                                       \
                                                                                                   \
		if (sigsetjmp(on_error, 0) == 0)                                                           \
		{                                                                                          \
			PG_exception_stack = &on_error;                                                        \
			statement;                                                                             \
			PG_exception_stack = NULL;                                                             \
			fail_msg("no ERROR from %s", #statement);                                              \
		}                                                                                          \
		PG_exception_stack = NULL;                                                                 \
		if (strstr(last_error_message(), words) == NULL)                                           \
			fail_msg("unexpected ERROR: %s", last_error_message());                                \
	} while (0)

extern const char *last_error_message(void);

#endif
