/* Makes the probe's exports agree with those of the MPI behind it.
 *
 * The probe has a wrapper for each function of every MPI. One that this MPI lacks must look absent, since programs test
 * for it. And a function of this MPI that the table lacks gets a plain wrapper, so that the report can name it. */
#include "imports.h"
#include "handles.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static struct unknown {
    void *real;
    char name[80];
} unknowns[64];
/* Changed only inside `dl_iterate_phdr`, which lets in one thread at a time. */
static size_t unknown_count;
static int is_hook_called;

static smpi_word call_unknown(const struct unknown *unknown, const smpi_word *arguments)
{
    smpi_find_mpi();
    smpi_word result = smpi_call_mpi(unknown->real, arguments);
    if (smpi_recording) {
        int saved = errno;
        smpi_after_unknown_call(unknown->name + (unknown->name[0] == 'P'));
        errno = saved;
    }
    return result;
}

#define EIGHT(X, high) X(high##0) X(high##1) X(high##2) X(high##3) X(high##4) X(high##5) X(high##6) X(high##7)
#define EACH_UNKNOWN(X) EIGHT(X, 00) EIGHT(X, 01) EIGHT(X, 02) EIGHT(X, 03) EIGHT(X, 04) EIGHT(X, 05) EIGHT(X, 06) EIGHT(X, 07)
#define WRAPPER(number) \
    static smpi_word unknown_##number(smpi_word a, smpi_word b, smpi_word c, smpi_word d, smpi_word e, smpi_word f, smpi_word g, \
                                      smpi_word h, smpi_word i, smpi_word j, smpi_word k, smpi_word l, smpi_word m) \
    { \
        return call_unknown(&unknowns[number], (smpi_word[SMPI_MOST_ARGUMENTS]){a, b, c, d, e, f, g, h, i, j, k, l, m}); \
    }
#define ADDRESS(number) unknown_##number,
EACH_UNKNOWN(WRAPPER)
static void *const wrappers[SMPI_LENGTH(unknowns)] = {EACH_UNKNOWN(ADDRESS)};

/* NULL if they are used up. */
static void *wrapper_for(const char *name, void *real)
{
    size_t number = 0;
    while (number < unknown_count && unknowns[number].real != real)
        number++;
    if (number == SMPI_LENGTH(unknowns))
        return NULL;
    if (number == unknown_count) {
        unknowns[unknown_count++].real = real;
        strncpy(unknowns[number].name, name, sizeof unknowns->name - 1);
    }
    return wrappers[number];
}

static int compare_names(const void *name, const void *known)
{
    return strcmp(name, *(const char *const *)known);
}

static void bind(const struct dl_phdr_info *module, void **slot, void *function)
{
    if (*slot == function || !smpi_set_writable(module, slot, sizeof *slot, 1))
        return;
    *slot = function;
    smpi_set_writable(module, slot, sizeof *slot, 0);
}

static void adjust_import(const struct smpi_symbols *table, const ElfW(Rela) *relocation, int is_call)
{
    const ElfW(Sym) *symbol = &table->symbols[ELF64_R_SYM(relocation->r_info)];
    const char *name = table->names + symbol->st_name, *public_name = name + (name[0] == 'P');
    if (symbol->st_shndx != SHN_UNDEF || (strncmp(public_name, "MPI_", 4) && strncmp(public_name, "MPIX_", 5)))
        return;
    void **slot = (void **)(table->module->dlpi_addr + relocation->r_offset);
    if (bsearch(public_name, smpi_names, SMPI_NAMES, sizeof *smpi_names, compare_names)) {
        if (!is_call && ELF64_ST_BIND(symbol->st_info) == STB_WEAK && !smpi_definition_of(name).address)
            bind(table->module, slot, NULL);
        return;
    }
    /* Names in capitals are callbacks and Fortran's functions. A weak import may be out of the module's sight. */
    if (!strpbrk(name, "abcdefghijklmnopqrstuvwxyz") || !strncmp(name, "MPI_Smpi_", 9) || !*slot)
        return;
    struct smpi_definition behind = smpi_definition_of(name);
    void *wrapper = behind.is_mpi_function ? wrapper_for(name, (void *)behind.address) : NULL;
    if (wrapper)
        bind(table->module, slot, wrapper);
}

/* A local symbol is found by no later `dlsym` or `dlopen`. */
static int hide_absent_wrappers(struct dl_phdr_info *module, size_t size, void *mpi)
{
    struct smpi_symbols table = smpi_symbols_of(module);
    (void)size;
    if (!smpi_defined_in(&table, "smpi_probe_attach"))
        return 0;
    static ElfW(Sym) *symbols[2 * SMPI_FUNCTIONS];
    ElfW(Sym) *last = table.symbols;
    for (size_t index = 0; index < SMPI_LENGTH(symbols); index++) {
        symbols[index] = smpi_defined_in(&table, smpi_functions[index / 2].profiling_name + index % 2);
        last = symbols[index] > last ? symbols[index] : last;
    }
    size_t bytes = (last + 1 - table.symbols) * sizeof *last;
    if (!smpi_set_writable(module, table.symbols, bytes, 1))
        return 1;
    for (size_t number = 0; number < SMPI_FUNCTIONS; number++) {
        const char *name = smpi_functions[number].profiling_name;
        int binding = smpi_defined_in(mpi, name) || smpi_definition_of(name).address ? STB_GLOBAL : STB_LOCAL;
        /* A store would copy the page. */
        if (ELF64_ST_BIND(symbols[2 * number]->st_info) != binding)
            symbols[2 * number]->st_info = symbols[2 * number + 1]->st_info = ELF64_ST_INFO(binding, STT_FUNC);
    }
    smpi_set_writable(module, table.symbols, bytes, 0);
    return 1;
}

static void adjust_module(const struct dl_phdr_info *module)
{
    static const void *latest_mpi;
    struct smpi_symbols table = smpi_symbols_of(module);
    if (smpi_is_stand_in(&table))
        return;
    if (smpi_defined_in(&table, "PMPI_Init")) {
        if (latest_mpi != table.symbols)
            dl_iterate_phdr(hide_absent_wrappers, &table);
        latest_mpi = table.symbols;
        return;
    }
    if (smpi_abi.is_simulator)
        smpi_note_linkage(&table);
    for (int is_call = 0; is_call <= 1; is_call++) {
        const ElfW(Rela) *relocations = table.relocations[is_call].start;
        for (size_t index = 0; index < table.relocations[is_call].bytes / sizeof *relocations; index++)
            if (ELF64_R_SYM(relocations[index].r_info))
                adjust_import(&table, &relocations[index], is_call);
    }
}

/* `address` is in the module that is meant, or NULL for all. */
static int adjust_if_meant(struct dl_phdr_info *module, size_t size, void *address)
{
    (void)size;
    if (!address || smpi_module_holds(module, address))
        adjust_module(module);
    return 0;
}

void smpi_adjust_all_imports(void)
{
    if (!is_hook_called)
        dl_iterate_phdr(adjust_if_meant, NULL);
}

/* The C library's start-up code calls this hook from every module, after its relocation and before its constructors.
 * Standing in front of `dlopen` would not do, since that looks for libraries along its caller's run path. */
SMPI_EXPORT void __gmon_start__(void)
{
    int saved = errno;
    is_hook_called = 1;
    dl_iterate_phdr(adjust_if_meant, __builtin_return_address(0));
    errno = saved;
}
