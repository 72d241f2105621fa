/* Memory that lasts until the next message is decoded. A usual message costs no allocation. */
#ifndef RANKING_SCRATCH_H
#define RANKING_SCRATCH_H

extern void scratch_reset(void);
extern void *scratch_alloc(Size size);

/* A context with the same life, for calls into PostgreSQL. */
extern MemoryContext scratch_context(void);

#endif
