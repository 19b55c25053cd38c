/* When MPI starts and ends on a rank, by `MPI_Init` and `MPI_Finalize` or by sessions. */
#include "handles.h"
#include "heap.h"
#include "process.h"

static int has_world;
/* By their handles, none of which is 0. */
static struct smpi_map open_sessions;

SMPI_SELDOM smpi_word smpi_world_group(void)
{
    smpi_word group = 0, session = 0;
    if (has_world) {
        SMPI_ASK(Comm_group, smpi_abi.world, (smpi_word)&group);
        return group;
    }
    smpi_lock();
    SMPI_EACH_SLOT(slot, &open_sessions) {
        session = slot->key;
    }
    smpi_unlock();
    if (session)
        SMPI_ASK(Group_from_session_pset, session, (smpi_word) "mpi://WORLD", (smpi_word)&group);
    return group;
}

static void started(void)
{
    if (smpi_header->phase != SMPI_PHASE_STARTING) {
        smpi_header->phase = SMPI_PHASE_RUNNING;
        return;
    }
    int rank = 0, size = 0;
    smpi_word parent = smpi_abi.comm_null;
    if (has_world) {
        SMPI_ASK(Comm_rank, smpi_abi.world, (smpi_word)&rank);
        SMPI_ASK(Comm_size, smpi_abi.world, (smpi_word)&size);
        SMPI_ASK(Comm_get_parent, (smpi_word)&parent);
    } else {
        smpi_word world = smpi_world_group();
        SMPI_ASK(Group_rank, world, (smpi_word)&rank);
        SMPI_ASK(Group_size, world, (smpi_word)&size);
        SMPI_ASK(Group_free, (smpi_word)&world);
    }
    smpi_initialized(rank, size, parent != smpi_abi.comm_null);
}

/* A session that outlives `MPI_Finalize` is a leak if it never ends, and no sign that the rank has failed. */
SMPI_SELDOM void smpi_before_phase_change(const struct smpi_call *call)
{
    enum smpi_effect effect = call->function->effect;
    int is_last_session = effect == SMPI_EFFECT_CLOSE_SESSION && !has_world && open_sessions.count == 1;
    if ((effect == SMPI_EFFECT_FINALIZE || is_last_session) && smpi_header->phase == SMPI_PHASE_RUNNING) {
        smpi_note_locals(call->caller);
        smpi_header->phase = SMPI_PHASE_FINALIZING;
    }
}

SMPI_SELDOM void smpi_after_phase_change(const struct smpi_call *call, smpi_word session)
{
    enum smpi_effect effect = call->function->effect;
    if (effect == SMPI_EFFECT_INIT || effect == SMPI_EFFECT_FINALIZE)
        has_world = effect == SMPI_EFFECT_INIT;
    if (effect == SMPI_EFFECT_OPEN_SESSION || effect == SMPI_EFFECT_CLOSE_SESSION) {
        smpi_lock();
        struct smpi_slot *slot = smpi_map_add(&open_sessions, session);
        if (slot && effect == SMPI_EFFECT_CLOSE_SESSION)
            smpi_map_remove(&open_sessions, slot);
        smpi_unlock();
    }
    if (effect == SMPI_EFFECT_INIT || effect == SMPI_EFFECT_OPEN_SESSION)
        started();
    if (effect == SMPI_EFFECT_FINALIZE || (effect == SMPI_EFFECT_CLOSE_SESSION && !has_world && !open_sessions.count))
        smpi_header->phase = SMPI_PHASE_FINALIZED;
}
