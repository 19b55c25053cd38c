/* In a Python interpreter, stacks go on into the script, and large objects are charged to its lines. */
#include "heap.h"
#include "process.h"

#include <string.h>
#include <sys/auxv.h>

/* Python takes smaller objects from arenas of its own. */
enum { LARGEST_SMALL_OBJECT = 512 };
enum { MEMORY_DOMAIN = 1, OBJECT_DOMAIN = 2, MOST_CODES = 1 << 14 };

/* `PyMemAllocatorEx`. */
struct allocator {
    void *context;
    void *(*malloc)(void *, size_t), *(*calloc)(void *, size_t, size_t), *(*realloc)(void *, void *, size_t);
    void (*free)(void *, void *);
};

/* From Python's C interface since 3.9, or 3.10 for the collector's switch. They are null in any other process. */
#define WEAK __attribute__((weak, visibility("default")))
WEAK int Py_IsInitialized(void), PyGILState_Ensure(void), PyGILState_Check(void), PyFrame_GetLineNumber(void *frame);
WEAK int PyGC_Disable(void), PyGC_Enable(void);
WEAK void *PyGILState_GetThisThreadState(void), *PyThreadState_GetFrame(void *thread);
WEAK void *PyThreadState_Next(void *thread), *PyInterpreterState_Main(void), *PyInterpreterState_ThreadHead(void *interpreter);
WEAK void *PyFrame_GetBack(void *frame), *PyFrame_GetCode(void *frame);
WEAK void *PyObject_GetAttrString(void *object, const char *name);
WEAK const char *PyUnicode_AsUTF8(void *text);
WEAK void PyGILState_Release(int state), Py_DecRef(void *object);
WEAK void PyErr_Fetch(void **type, void **value, void **trace), PyErr_Restore(void *type, void *value, void *trace);
WEAK void PyMem_GetAllocator(int domain, struct allocator *allocator), PyMem_SetAllocator(int domain, struct allocator *allocator);

/* The module of each code object, which is kept alive so that its address stays its own. Python's lock guards it. */
static struct smpi_map codes;
static struct allocator behind[OBJECT_DOMAIN + 1];
static uint32_t no_native_frames;

static uint64_t describe_code(void *code)
{
    void *file = PyObject_GetAttrString(code, "co_filename"), *function = PyObject_GetAttrString(code, "co_name");
    const char *path = file ? PyUnicode_AsUTF8(file) : NULL, *name = function ? PyUnicode_AsUTF8(function) : NULL;
    int is_shown = path && name && strncmp(path, "<frozen ", 8) && !strstr(path, "/mpi4py/");
    uint64_t module = is_shown ? smpi_script_frame(path, name) : 0;
    Py_DecRef(function);
    Py_DecRef(file);
    return module;
}

static uint64_t describe(void *frame)
{
    void *code = PyFrame_GetCode(frame);
    struct smpi_slot *slot = smpi_map_find(&codes, (uintptr_t)code);
    uint64_t module = slot ? slot->words[0] : describe_code(code);
    if (!slot && codes.count < MOST_CODES && (slot = smpi_map_add(&codes, (uintptr_t)code)))
        slot->words[0] = module;
    else
        Py_DecRef(code);
    int line = module ? PyFrame_GetLineNumber(frame) : 0;
    return module | (line > 0 ? line : 0);
}

static int is_only_thread(void *thread)
{
    return PyInterpreterState_ThreadHead(PyInterpreterState_Main()) == thread && !PyThreadState_Next(thread);
}

static size_t python_frames(uint64_t *frames, size_t room, int may_wait)
{
    void *thread = Py_IsInitialized() ? PyGILState_GetThisThreadState() : NULL;
    if (!thread || !(may_wait || PyGILState_Check() || is_only_thread(thread)))
        return 0;
    void *type, *value, *trace;
    /* Looking at frames makes objects, and a collection must not start in the midst of someone's allocation. */
    int lock = PyGILState_Ensure(), was_collecting = PyGC_Disable && PyGC_Disable();
    PyErr_Fetch(&type, &value, &trace);
    size_t count = 0;
    void *frame = PyThreadState_GetFrame(thread);
    while (frame && count < room) {
        count += (frames[count] = describe(frame)) != 0;
        void *caller = PyFrame_GetBack(frame);
        Py_DecRef(frame);
        frame = caller;
    }
    Py_DecRef(frame);
    PyErr_Restore(type, value, trace);
    if (was_collecting)
        PyGC_Enable();
    PyGILState_Release(lock);
    return count;
}

/* The frames are read here, before Python's own allocator is in the midst of a change. */
static void charge(size_t bytes)
{
    if (bytes > LARGEST_SMALL_OBJECT && smpi_recording && !smpi_busy)
        smpi_script_stack = smpi_with_script(no_native_frames, 0);
}

static void *charged(void *object)
{
    smpi_script_stack = 0;
    return object;
}

static void *hook_malloc(void *next, size_t bytes)
{
    charge(bytes);
    return charged(((struct allocator *)next)->malloc(((struct allocator *)next)->context, bytes));
}

static void *hook_calloc(void *next, size_t items, size_t bytes)
{
    charge(items * bytes);
    return charged(((struct allocator *)next)->calloc(((struct allocator *)next)->context, items, bytes));
}

static void *hook_realloc(void *next, void *old, size_t bytes)
{
    charge(bytes);
    return charged(((struct allocator *)next)->realloc(((struct allocator *)next)->context, old, bytes));
}

static void hook_free(void *next, void *object)
{
    ((struct allocator *)next)->free(((struct allocator *)next)->context, object);
}

void smpi_look_for_python(void)
{
    if (!PyFrame_GetBack || smpi_layer_at((void *)getauxval(AT_ENTRY)) != SMPI_LAYER_INTERPRETER || !Py_IsInitialized())
        return;
    smpi_script_frames = python_frames;
    if (!PyGC_Disable)
        return;
    smpi_lock();
    no_native_frames = smpi_number_of(smpi_record_append(SMPI_SORT_STACK, &(struct smpi_stack){0}, sizeof(struct smpi_stack), NULL, 0));
    smpi_unlock();
    int lock = PyGILState_Ensure();
    for (int domain = MEMORY_DOMAIN; domain <= OBJECT_DOMAIN; domain++) {
        PyMem_GetAllocator(domain, &behind[domain]);
        PyMem_SetAllocator(domain, &(struct allocator){&behind[domain], hook_malloc, hook_calloc, hook_realloc, hook_free});
    }
    PyGILState_Release(lock);
}
