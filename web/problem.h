/* Why a request could not be answered. */
#ifndef WEB_PROBLEM_H
#define WEB_PROBLEM_H

#include <stdbool.h>

typedef struct Problem
{
	unsigned status; /* HTTP's */
	char message[512];
	char hint[512]; /* may be empty */
} Problem;

/* Fills in the status and message. Returns false, for the caller to return in turn. */
extern bool fail(Problem *problem, unsigned status, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/* Adds a hint, and returns false likewise. */
extern bool hint(Problem *problem, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
