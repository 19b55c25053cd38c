/* Which of a call's buffers matter on this rank. MPI ignores the others, so their arguments may be anything. */
#include "facts.h"

static int is_null_peer(const struct smpi_call *call, enum smpi_meaning peer)
{
    return smpi_has(call, peer) && smpi_int(call, peer) == smpi_abi.proc_null;
}

static int matters(const struct smpi_call *call, const struct smpi_live_team *team, struct smpi_data *data, enum smpi_role role)
{
    if (!team) {
        int is_sent = role != SMPI_ROLE_OUT && smpi_has(call, SMPI_MEANING_DEST) && !is_null_peer(call, SMPI_MEANING_DEST);
        if (role == SMPI_ROLE_IN_OUT && is_null_peer(call, SMPI_MEANING_SOURCE))
            data->is_written = 0;
        return !is_null_peer(call, SMPI_MEANING_ROOT) && (is_sent || !is_null_peer(call, data->is_written ? SMPI_MEANING_SOURCE : SMPI_MEANING_DEST));
    }
    int is_root = smpi_has(call, SMPI_MEANING_ROOT) && smpi_int(call, SMPI_MEANING_ROOT) == team->rank;
    if (role == SMPI_ROLE_IN_OUT)
        data->is_written = !is_root;
    if (data->is_written && call->function->effect == SMPI_EFFECT_SKIP_FIRST_RANK && !team->rank)
        return 0;
    enum smpi_effect only_at_root = data->is_written ? SMPI_EFFECT_GATHER : SMPI_EFFECT_SCATTER;
    return data->address != smpi_abi.in_place && (is_root || call->function->effect != only_at_root);
}

SMPI_SELDOM static void read_counts(const struct smpi_call *call, const struct smpi_buffer_parameter *buffer, int ranks, struct smpi_data *data)
{
    smpi_word displacements = buffer->displacements ? call->arguments[buffer->displacements - 1] : 0;
    data->count = INT64_MAX;
    data->elements = 0;
    for (int rank = 0; rank < ranks; rank++) {
        int64_t count = smpi_count_in(call, call->arguments[buffer->count - 1], rank);
        if (count < data->count)
            data->count = count;
        if (displacements && count > 0 && (!data->elements || smpi_count_in(call, displacements, rank) < data->first)) {
            data->first = smpi_count_in(call, displacements, rank);
            data->elements = count;
        }
    }
}

size_t smpi_data_of(const struct smpi_call *call, struct smpi_data data[2])
{
    const struct smpi_traffic *traffic = &call->function->traffic;
    const struct smpi_live_team *team = traffic->form ? smpi_team_of(call) : NULL;
    size_t count = 0;
    if (traffic->form && (!team || call->function->effect == SMPI_EFFECT_REACH_NEIGHBORS))
        return 0;
#pragma GCC unroll 2
    for (size_t index = 0; index < traffic->buffer_count; index++) {
        const struct smpi_buffer_parameter *buffer = &traffic->buffers[index];
        struct smpi_data *next = &data[count];
        next->address = call->arguments[buffer->position];
        next->is_written = buffer->role != SMPI_ROLE_IN;
        smpi_word counts = buffer->count ? call->arguments[buffer->count - 1] : 1;
        if (!matters(call, team, next, buffer->role) || (buffer->has_array_of_counts && (!team || !counts)))
            continue;
        int has_two_types = traffic->buffer_count == 2 && traffic->buffers[0].datatype != traffic->buffers[1].datatype;
        int is_of_all = team && has_two_types && next->is_written != (call->function->effect == SMPI_EFFECT_SCATTER);
        next->first = 0;
        next->count = smpi_count_of(call, counts);
        next->elements = is_of_all ? next->count * team->size : next->count;
        if (buffer->has_array_of_counts)
            read_counts(call, buffer, team->size, next);
        next->datatype = smpi_handle_in(SMPI_KIND_DATATYPE, call->arguments[buffer->datatype]);
        static const struct smpi_type of_nothing = {.has_layout = 1};
        next->type = next->count ? smpi_type_of(next->datatype, 0) : &of_nothing;
        count += next->type && next->count >= 0;
    }
    return count;
}
