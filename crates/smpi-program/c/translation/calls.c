/* What happens to the arguments of a call on their way to the simulator, and to its results on their way back. */
#include "translation.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

/* The copies of one argument: that for the simulator, and the same as it was before the call. */
struct copies {
    char *given, *before;
    size_t length;
    void *allocated;
};

struct call {
    const int64_t *programs;
    int64_t own[SMPI_MOST_ARGUMENTS];
    struct copies copies[SMPI_MOST_ARGUMENTS];
    size_t used;
    _Alignas(8) char room[2048];
};

static void *behind(void *_Atomic *known, const char *name)
{
    if (!*known) {
        int saved = errno;
        *known = dlsym(RTLD_NEXT, name);
        errno = saved;
    }
    return *known;
}

/* Makes a call of our own, with MPICH's values. */
#define ASK(name, ...) \
    ({ \
        static void *_Atomic known; \
        ((__typeof__(&PMPI_##name))behind(&known, "PMPI_" #name))(__VA_ARGS__); \
    })

static int64_t call_behind(size_t number, const int64_t *word)
{
    typedef int64_t any_function(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t,
                                 int64_t, int64_t);
    any_function *function = behind(&smpi_behind[number], smpi_functions[number].profiling_name);
    return function(word[0], word[1], word[2], word[3], word[4], word[5], word[6], word[7], word[8], word[9], word[10], word[11], word[12]);
}

static int neighbors_of(MPI_Comm comm, enum smpi_length side)
{
    int topology = MPI_UNDEFINED, sources = 0, destinations = 0, number = 0;
    ASK(Topo_test, comm, &topology);
    if (topology == MPI_CART && !ASK(Cartdim_get, comm, &number))
        return 2 * number;
    if (topology == MPI_GRAPH && !ASK(Comm_rank, comm, &number))
        return ASK(Graph_neighbors_count, comm, number, &sources), sources;
    if (topology == MPI_DIST_GRAPH)
        ASK(Dist_graph_neighbors_count, comm, &sources, &destinations, &number);
    return side == SMPI_SOURCES ? sources : destinations;
}

static int peers_of(MPI_Comm comm)
{
    int is_inter = 0, size = 0;
    if (!ASK(Comm_test_inter, comm, &is_inter))
        is_inter ? ASK(Comm_remote_size, comm, &size) : ASK(Comm_size, comm, &size);
    return size;
}

/* Anything for an array that the call ignores or refuses. */
static int64_t length_of(const struct call *call, const struct smpi_parameter *parameter)
{
    int64_t counter = call->programs[parameter->counter];
    if (parameter->length < SMPI_PEERS)
        return parameter->length == SMPI_ONE ? 1 : parameter->length == SMPI_GIVEN_AS_INT ? (int)counter : counter;
    MPI_Comm comm = smpi_inward(SMPI_COMM, counter);
    if (comm == MPI_COMM_NULL || smpi_inward(SMPI_BUFFER, call->programs[parameter->buffer]) == (int64_t)MPI_IN_PLACE)
        return 0;
    return parameter->length == SMPI_PEERS ? peers_of(comm) : neighbors_of(comm, parameter->length);
}

static struct copies *make_copies(struct call *call, const struct smpi_parameter *parameter, int64_t length, size_t each)
{
    struct copies *copies = &call->copies[parameter->position];
    copies->length = length > 0 && length <= INT32_MAX ? length : 0;
    size_t bytes = (copies->length * each + 7) / 8 * 8;
    copies->given = call->room + call->used;
    if (2 * bytes <= sizeof call->room - call->used)
        call->used += 2 * bytes;
    else if (!(copies->given = copies->allocated = malloc(2 * bytes)))
        smpi_stop("out of memory");
    copies->before = copies->given + bytes;
    call->own[parameter->position] = (int64_t)copies->given;
    return copies;
}

static int64_t load(const void *array, size_t index, size_t bytes)
{
    return bytes == sizeof(int) ? ((const int *)array)[index] : ((const int64_t *)array)[index];
}

static void store(void *array, size_t index, size_t bytes, int64_t value)
{
    if (bytes == sizeof(int))
        ((int *)array)[index] = value;
    else
        ((int64_t *)array)[index] = value;
}

static void array_inward(struct call *call, const struct smpi_parameter *parameter, const void *array)
{
    enum smpi_family family = parameter->family;
    struct copies *copies = make_copies(call, parameter, length_of(call, parameter), smpi_own_bytes(family));
    for (size_t index = 0; index < copies->length; index++) {
        int64_t value = parameter->is_read ? smpi_inward(family, load(array, index, smpi_programs_bytes(family))) : SMPI_UNWRITTEN;
        store(copies->given, index, smpi_own_bytes(family), value);
        store(copies->before, index, smpi_own_bytes(family), value);
    }
}

static void array_outward(const struct copies *copies, enum smpi_family family, void *array)
{
    for (size_t index = 0; index < copies->length; index++) {
        int64_t value = load(copies->given, index, smpi_own_bytes(family));
        if (value != load(copies->before, index, smpi_own_bytes(family)))
            store(array, index, smpi_programs_bytes(family), smpi_outward(family, value));
    }
}

static void statuses_inward(struct call *call, const struct smpi_parameter *parameter, const void *statuses)
{
    struct copies *copies = make_copies(call, parameter, length_of(call, parameter), sizeof(MPI_Status));
    MPI_Status *given = (MPI_Status *)copies->given, *before = (MPI_Status *)copies->before;
    for (size_t index = 0; index < copies->length; index++)
        given[index] = before[index] = parameter->is_read ? smpi_status_inward(statuses) : smpi_unwritten_status;
}

static void statuses_outward(const struct copies *copies, char *statuses)
{
    for (size_t index = 0; index < copies->length; index++)
        smpi_status_outward((MPI_Status *)copies->given + index, (MPI_Status *)copies->before + index,
                            (struct smpi_status *)(statuses + index * smpi_status_bytes));
}

static void inward(struct call *call, const struct smpi_parameter *parameter, enum smpi_interface interface)
{
    int64_t argument = call->programs[parameter->position], *own = &call->own[parameter->position];
    call->copies[parameter->position] = (struct copies){0};
    if (parameter->sort == SMPI_AS_VALUE)
        *own = smpi_inward(parameter->family, argument);
    else if (parameter->sort == SMPI_AS_NUMBER && interface == SMPI_STANDARD)
        *own = smpi_inward(parameter->family, (uint32_t)argument);
    else if (parameter->sort == SMPI_AS_CALLBACK)
        *own = smpi_callback_for(argument, parameter->form, parameter->family);
    else if (parameter->sort == SMPI_AS_STATUSES && !argument && !parameter->is_read)
        *own = (int64_t)MPI_STATUS_IGNORE;
    else if (parameter->sort == SMPI_AS_STATUSES && argument)
        statuses_inward(call, parameter, (void *)argument);
    else if (parameter->sort == SMPI_AS_ARRAY && argument)
        array_inward(call, parameter, (void *)argument);
    else if (parameter->sort == SMPI_AS_TEXT && argument)
        make_copies(call, parameter, MPI_MAX_ERROR_STRING, 1);
}

static void text_outward(const struct call *call, const struct smpi_parameter *parameter, char *text)
{
    const char *own = call->copies[parameter->position].given;
    size_t length = strnlen(own, smpi_first_of(parameter->family) - 1);
    *(char *)mempcpy(text, own, length) = 0;
    if (parameter->has_length)
        *(int *)call->programs[parameter->position + 1] = length;
}

/* A predefined attribute points to its value, which may be a constant. */
static void attribute_outward(int keyval, const int **value)
{
    static int last_used_code;
    const int *constant = NULL;
    if (keyval == MPI_LASTUSEDCODE) {
        last_used_code = smpi_outward(SMPI_ERROR, **value);
        constant = &last_used_code;
    }
    if (keyval == MPI_HOST || keyval == MPI_IO)
        constant = smpi_lasting(SMPI_RANK, **value);
    if (keyval == MPI_WIN_CREATE_FLAVOR || keyval == MPI_WIN_MODEL)
        constant = smpi_lasting(keyval == MPI_WIN_MODEL ? SMPI_MODEL : SMPI_FLAVOR, **value);
    if (constant)
        *value = constant;
}

/* An array's integers end with its order. A distributed one has three lists before that, and their length third. */
static void contents_outward(MPI_Datatype datatype, int *integers)
{
    MPI_Count count, other;
    int combiner = MPI_COMBINER_NAMED;
    ASK(Type_get_envelope_c, datatype, &count, &other, &other, &other, &combiner);
    if (combiner != MPI_COMBINER_SUBARRAY && combiner != MPI_COMBINER_DARRAY)
        return;
    int *order = &integers[count - 1], dimensions = combiner == MPI_COMBINER_DARRAY ? integers[2] : 0;
    *order = smpi_outward(SMPI_ORDER, *order);
    for (int *sort = order - 3 * dimensions; sort < order - 2 * dimensions; sort++) {
        sort[0] = smpi_outward(SMPI_DISTRIBUTION, sort[0]);
        sort[dimensions] = smpi_outward(SMPI_BLOCK_SIZE, sort[dimensions]);
    }
}

static void outward(struct call *call, const struct smpi_parameter *parameter, int has_succeeded)
{
    size_t position = parameter->position;
    void *argument = (void *)call->programs[position];
    if (parameter->sort == SMPI_AS_ARRAY && parameter->is_written)
        array_outward(&call->copies[position], parameter->family, argument);
    else if (parameter->sort == SMPI_AS_STATUSES && parameter->is_written)
        statuses_outward(&call->copies[position], argument);
    else if (parameter->sort == SMPI_AS_TEXT && has_succeeded)
        text_outward(call, parameter, argument);
    else if (parameter->sort == SMPI_AS_ATTRIBUTE && has_succeeded && *(int *)call->programs[position + 1])
        attribute_outward(call->own[position - 1], argument);
    else if (parameter->sort == SMPI_AS_FIXED && has_succeeded && smpi_first_of(parameter->family) != SMPI_ABSENT)
        *(int *)argument = smpi_first_of(parameter->family);
    else if (parameter->sort == SMPI_AS_CONTENTS && has_succeeded)
        contents_outward(call->own[0], argument);
    if (call->copies[position].allocated)
        free(call->copies[position].allocated);
}

int64_t smpi_translate(size_t number, const int64_t *arguments, const void *caller)
{
    enum smpi_interface interface = smpi_prepare();
    if (interface == SMPI_MPICH)
        return call_behind(number, arguments);
    const struct smpi_function *function = &smpi_functions[number];
    const struct smpi_parameter *first = function->parameters, *end = first + function->parameter_count;
    if (interface == SMPI_OPEN_MPI && (function->result_sort == SMPI_AS_NUMBER || first->sort == SMPI_AS_NUMBER))
        smpi_refuse_fortran(caller);
    struct call call;
    call.programs = arguments;
    call.used = 0;
    memcpy(call.own, arguments, sizeof call.own);
    for (const struct smpi_parameter *parameter = first; parameter < end; parameter++)
        inward(&call, parameter, interface);
    int64_t result = call_behind(number, call.own);
    for (const struct smpi_parameter *parameter = first; parameter < end; parameter++)
        outward(&call, parameter, (int)result == MPI_SUCCESS);
    smpi_run_handler();
    /* The standard fixes the numbers of predefined handles. In Open MPI's place any will do. */
    return function->result_sort == SMPI_AS_NUMBER && interface != SMPI_STANDARD ? result : smpi_outward(function->result_family, result);
}
