/* The library's control variables, which list and choose its algorithms. */

#if SHARES_PROCESS
static void list_variables(void)
{
}

static int set_variable(const char *name, const int *value)
{
    return 0;
}
#else
static void start_tool_interface(void)
{
    static int provided = -1;
    need(provided >= 0 || MPI_T_init_thread(MPI_THREAD_SINGLE, &provided) == MPI_SUCCESS, "MPI_T cannot be started");
}

/* Returns whether the library lets it. Without a value, it writes the one that is there. */
static int set_variable(const char *name, const int *value)
{
    int index, count, present;
    MPI_T_cvar_handle handle;
    start_tool_interface();
    if (MPI_T_cvar_get_index(name, &index) || MPI_T_cvar_handle_alloc(index, NULL, &handle, &count))
        return 0;
    int is_set = !MPI_T_cvar_read(handle, &present) && !MPI_T_cvar_write(handle, value ? value : &present);
    MPI_T_cvar_handle_free(&handle);
    return is_set;
}

static void list_variables(void)
{
    int count = 0;
    start_tool_interface();
    MPI_T_cvar_get_num(&count);
    Dl_info library;
    if (dladdr(MPI_COMM_DUP_FN, &library))
        say("library", "%s", library.dli_fname);
    for (int index = 0; index < count; index++) {
        char name[256], text[8192];
        int name_bytes = sizeof name, text_bytes = sizeof text, verbosity, binding, scope, items = 0, value;
        MPI_Datatype type;
        MPI_T_enum values;
        if (MPI_T_cvar_get_info(index, name, &name_bytes, &verbosity, &type, &values, text, &text_bytes, &binding, &scope) != MPI_SUCCESS)
            continue;
        say("variable", "%s\t%s", name, text_bytes > 1 ? text : "");
        if (values == MPI_T_ENUM_NULL || type != MPI_INT || !strstr(name, "algorithm"))
            continue;
        int is_writable = set_variable(name, NULL);
        MPI_T_enum_get_info(values, &items, text, (text_bytes = sizeof text, &text_bytes));
        for (int item = 0; item < items; item++)
            if (MPI_T_enum_get_item(values, item, &value, text, (text_bytes = sizeof text, &text_bytes)) == MPI_SUCCESS)
                say("value", "%s\t%d\t%s\t%d", name, value, text, is_writable);
    }
}
#endif
