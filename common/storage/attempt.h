/* Runs work that only reads, and that may fail without harm to the caller's transaction. */
#ifndef RANKING_ATTEMPT_H
#define RANKING_ATTEMPT_H

/*
 * Calls the function in a subtransaction, and returns its error's message, or NULL if it had none.
 * The subtransaction is rolled back either way, which releases its locks at once and restores the
 * user and the settings. What it allocates in the caller's memory context stays.
 */
extern const char *attempt(void (*work)(void *), void *argument);

/*
 * Does likewise, and returns whether the function accepted its input. A lack of memory or a cancel
 * says nothing about the input, so such an error is raised again.
 */
extern bool attempt_on_input(void (*work)(void *), void *argument);

#endif
