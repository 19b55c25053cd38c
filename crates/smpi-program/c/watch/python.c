/* In a Python interpreter, stacks go on into the script, and the heap is not the program's. */
#define _GNU_SOURCE
#include "track.h"

#include <errno.h>
#include <string.h>

/* From Python's C interface since 3.9. They are null in any other process. */
#define WEAK __attribute__((weak, visibility("default")))
WEAK int Py_IsInitialized(void), PyGILState_Ensure(void), PyFrame_GetLineNumber(void *frame);
WEAK void *PyGILState_GetThisThreadState(void), *PyThreadState_GetFrame(void *thread);
WEAK void *PyFrame_GetBack(void *frame), *PyFrame_GetCode(void *frame);
WEAK void *PyObject_GetAttrString(void *object, const char *name);
WEAK const char *PyUnicode_AsUTF8(void *text);
WEAK void PyGILState_Release(int state), Py_DecRef(void *object);
WEAK void PyErr_Fetch(void **type, void **value, void **trace), PyErr_Restore(void *type, void *value, void *trace);

static uint64_t describe(void *frame)
{
    void *code = PyFrame_GetCode(frame);
    void *file = PyObject_GetAttrString(code, "co_filename"), *function = PyObject_GetAttrString(code, "co_name");
    const char *path = file ? PyUnicode_AsUTF8(file) : NULL, *name = function ? PyUnicode_AsUTF8(function) : NULL;
    int is_shown = path && name && strncmp(path, "<frozen ", 8) && !strstr(path, "/mpi4py/");
    uint64_t result = is_shown ? smpi_script_frame(path, name, PyFrame_GetLineNumber(frame)) : 0;
    Py_DecRef(function);
    Py_DecRef(file);
    Py_DecRef(code);
    return result;
}

static size_t python_frames(uint64_t *frames, size_t room)
{
    /* Inside MPI, waiting for the interpreter's lock while holding MPI's could deadlock. */
    void *thread = smpi_inside == 1 && Py_IsInitialized() ? PyGILState_GetThisThreadState() : NULL;
    if (!thread)
        return 0;
    void *type, *value, *trace;
    int lock = PyGILState_Ensure();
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
    PyGILState_Release(lock);
    return count;
}

__attribute__((constructor(103))) static void look_for_python(void)
{
    if (!Py_IsInitialized || strncmp(program_invocation_short_name, "python", 6))
        return;
    smpi_heap_ignore();
    if (PyFrame_GetBack)
        smpi_script_frames = python_frames;
}
