/* Starts libFuzzer inside a single-user PostgreSQL. */
#ifndef RANKING_FUZZ_DRIVER_H
#define RANKING_FUZZ_DRIVER_H

#include <signal.h>

#include "common/base/text.h"

#define MAX_ARGUMENTS 64

#define require(condition)                                                                         \
	((condition) ? (void) 0 : (fprintf(stderr, "failed: %s\n", #condition), abort()))

extern void _PG_init(void);
extern int LLVMFuzzerRunDriver(int *argc, char ***argv, int (*test)(const uint8 *, size_t));

static inline Text
take_part(Text *input, char separator)
{
	const char *end = memchr(input->data, separator, input->length);
	Text part = {input->data, end != NULL ? (int) (end - input->data) : 0};

	if (end != NULL)
		*input = (Text){end + 1, input->length - part.length - 1};
	return part;
}

static inline void
run_fuzzer(int (*test)(const uint8 *, size_t))
{
	char *words[MAX_ARGUMENTS + 1] = {0};
	char **arguments = words;
	int count = 0;

	for (char *word = strtok(getenv("FUZZ_ARGUMENTS"), " "); word != NULL && count < MAX_ARGUMENTS;
	     word = strtok(NULL, " "))
		words[count++] = word;

	/* libFuzzer takes only the signals that have no handler. */
	signal(SIGALRM, SIG_DFL);
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	exit(LLVMFuzzerRunDriver(&count, &arguments, test));
}

#endif
