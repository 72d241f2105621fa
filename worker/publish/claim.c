/* Follows and saves the board's claim to its keys. */
#include "postgres.h"

#include "common/storage/redis_keys.h"
#include "worker/publish/claim.h"

void
claim_load(Claim *claim, Worker *worker)
{
	StoredClaim stored = stored_claim_load(worker->board);

	*claim = (Claim){.worker = worker, .taking_over = stored.take_over};
	if (stored.yielded != NULL)
		claim_yield(claim, stored.yielded);
	claim->is_unsaved = false;
}

void
claim_yield(Claim *claim, const char *reason)
{
	if (claim_has_yielded(claim))
		return;
	slot_fit_message(claim->yielded, reason);
	claim->is_unsaved = true;
	trouble_clear(claim->worker, TROUBLE_REDIS);
	trouble_report(claim->worker, TROUBLE_KEYS,
	               "%s: stop the other writer, then call ranking.rebuild('%s', take_over => true)",
	               claim->yielded, claim->worker->board->name);
}

bool
claim_has_yielded(const Claim *claim)
{
	return claim->yielded[0] != '\0';
}

void
claim_end_take_over(Claim *claim)
{
	claim->is_unsaved |= claim->taking_over;
	claim->taking_over = false;
}

void
claim_save(Claim *claim)
{
	if (!claim->is_unsaved)
		return;

	StoredClaim stored = {claim_has_yielded(claim) ? claim->yielded : NULL, claim->taking_over};

	transaction_begin(claim->worker);
	stored_claim_save(claim->worker->board, stored);
	transaction_commit(claim->worker);
	claim->is_unsaved = false;
}
