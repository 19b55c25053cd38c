/* The program's callbacks. The simulator calls a function of ours in place of each, which knows the one it stands for.
 *
 * So nothing is kept for a keyval, op or request, whose end is not seen here. */
#include "translation.h"

#include <pthread.h>

/* The standard ABI's value for the callbacks that copy an attribute as it is. */
enum { DUP_FN = 1 };

typedef int any_function(int64_t, int64_t, int64_t, int64_t, int64_t, int64_t);

static struct callback {
    any_function *function;
    enum smpi_form form;
    enum smpi_family family;
} callbacks[512];
static size_t callback_count;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static __thread __attribute__((tls_model("initial-exec"))) struct due {
    const struct callback *handler;
    int64_t object, code, state;
} due;

void smpi_run_handler(void)
{
    if (!due.handler)
        return;
    struct due now = due;
    due.handler = NULL;
    int64_t object = smpi_outward(now.handler->family, now.object);
    int code = smpi_outward(SMPI_ERROR, now.code);
    if (now.handler->form == SMPI_HANDLER_WITH_STATE)
        now.handler->function(object, code, now.state, 0, 0, 0);
    else /* Open MPI adds a text and a null pointer, which some handlers read. */
        ((void (*)(int64_t *, int *, ...))(void *)now.handler->function)(&object, &code, "", NULL);
}

static int query(any_function *function, int64_t state, MPI_Status *own)
{
    /* With room for the standard's. */
    _Alignas(8) struct smpi_status status[2] = {0};
    smpi_status_outward(own, &smpi_unwritten_status, status);
    int code = function(state, (int64_t)status, 0, 0, 0, 0);
    *own = smpi_status_inward(status);
    return code;
}

__attribute__((noinline)) static int call_back(int64_t a, int64_t b, int64_t c, int64_t d, int64_t e, int64_t f, size_t number)
{
    const struct callback *callback = &callbacks[number];
    enum smpi_family family = callback->family;
    int64_t handle;
    switch (callback->form) {
    case SMPI_HANDLER:
        due = (struct due){callback, *(int *)a, *(int *)b, 0};
        return MPI_SUCCESS;
    case SMPI_HANDLER_WITH_STATE:
        due = (struct due){callback, a, b, c};
        return MPI_SUCCESS;
    case SMPI_QUERY:
        return smpi_inward(SMPI_ERROR, query(callback->function, a, (MPI_Status *)b));
    case SMPI_REDUCTION:
        handle = smpi_outward(family, *(MPI_Datatype *)d);
        d = (int64_t)&handle;
        break;
    case SMPI_REDUCTION_WITH_STATE:
        d = smpi_outward(family, d);
        break;
    case SMPI_CONVERSION:
        b = smpi_outward(family, b);
        break;
    case SMPI_COPY:
    case SMPI_DELETE:
    case SMPI_EXTENT:
        a = smpi_outward(family, a);
        break;
    case SMPI_PLAIN:
        break;
    }
    return smpi_inward(SMPI_ERROR, callback->function(a, b, c, d, e, f));
}

/* Their numbers are in octal. */
#define EIGHT(X, high) X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7)
#define SIXTY_FOUR(X, high) \
    EIGHT(X, high##0) EIGHT(X, high##1) EIGHT(X, high##2) EIGHT(X, high##3) EIGHT(X, high##4) EIGHT(X, high##5) EIGHT(X, high##6) EIGHT(X, high##7)
#define EACH_STAND_IN(X) \
    SIXTY_FOUR(X, 00) SIXTY_FOUR(X, 01) SIXTY_FOUR(X, 02) SIXTY_FOUR(X, 03) SIXTY_FOUR(X, 04) SIXTY_FOUR(X, 05) SIXTY_FOUR(X, 06) SIXTY_FOUR(X, 07)
#define STAND_IN(number) \
    static int stand_in_##number(int64_t a, int64_t b, int64_t c, int64_t d, int64_t e, int64_t f) \
    { \
        return call_back(a, b, c, d, e, f, number); \
    }
#define ADDRESS(number) stand_in_##number,
EACH_STAND_IN(STAND_IN)
static any_function *const stand_ins[sizeof callbacks / sizeof *callbacks] = {EACH_STAND_IN(ADDRESS)};

int smpi_copy_attribute(int64_t object, int keyval, void *extra, void *value, void **copy, int *flag)
{
    (void)object, (void)keyval, (void)extra;
    *copy = value;
    *flag = 1;
    return MPI_SUCCESS;
}

static int is_same(const struct callback *one, const struct callback *other)
{
    return one->function == other->function && one->form == other->form && one->family == other->family;
}

int64_t smpi_callback_for(int64_t function, enum smpi_form form, enum smpi_family family)
{
    if (!function || smpi_is_null_callback(function))
        return 0;
    if (function == DUP_FN && form == SMPI_COPY)
        return (int64_t)smpi_copy_attribute;
    struct callback wanted = {(any_function *)function, form, family};
    pthread_mutex_lock(&lock);
    size_t number = 0;
    while (number < callback_count && !is_same(&callbacks[number], &wanted))
        number++;
    if (number == sizeof callbacks / sizeof *callbacks)
        smpi_stop("more than 512 different callbacks are not supported by the simulator, unless the program is built for MPICH");
    if (number == callback_count)
        callbacks[callback_count++] = wanted;
    pthread_mutex_unlock(&lock);
    return (int64_t)stand_ins[number];
}
