/* On the simulator, whose libraries answer to the name of every MPI, tells the interface from the names that modules ask for. */
#include "abi.h"
#include "imports.h"
#include "process.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static const struct library {
    const char *name;
    enum smpi_interface interface;
} libraries[] = {
    {"libmpi.so.12", SMPI_MPICH}, {"libmpich.so.12", SMPI_MPICH}, {"libmpi.so.40", SMPI_OPEN_MPI}, {"libmpi_abi.so.1", SMPI_STANDARD},
};

/* Set only inside `dl_iterate_phdr`, which lets in one thread at a time, or once MPI has been called. */
static const struct library *linked;

static void note_need(const struct dl_phdr_info *module, const struct library *needed)
{
    if (linked && linked->interface != needed->interface) {
        char detail[512];
        snprintf(detail, sizeof detail, "%s needs %s, and the process already uses %s",
                 module->dlpi_name[0] ? module->dlpi_name : program_invocation_name, needed->name, linked->name);
        smpi_refuse("the program mixes two MPIs", detail);
    }
    linked = linked ? linked : needed;
}

void smpi_note_linkage(const struct smpi_symbols *table)
{
    if (smpi_is_stand_in(table) || smpi_defined_in(table, "PMPI_Init"))
        return;
    for (const ElfW(Dyn) *entry = table->dynamic; entry && entry->d_tag != DT_NULL; entry++)
        for (size_t index = 0; entry->d_tag == DT_NEEDED && index < SMPI_LENGTH(libraries); index++)
            if (!strcmp(table->names + entry->d_un.d_val, libraries[index].name))
                note_need(table->module, &libraries[index]);
}

static int note_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    struct smpi_symbols table = smpi_symbols_of(module);
    (void)size, (void)unused;
    smpi_note_linkage(&table);
    return 0;
}

enum smpi_interface smpi_probe_interface(void)
{
    static int is_settled;
    if (!is_settled) {
        dl_iterate_phdr(note_module, NULL);
        is_settled = smpi_abi.is_simulator;
        linked = linked || !is_settled ? linked : libraries;
    }
    return linked ? linked->interface : SMPI_MPICH;
}
