#include "base/complain.h"
#include "cli/command.h"
#include "doctor/checks.h"
#include "doctor/probe.h"

int command_doctor(const struct arguments *arguments)
{
    struct checklist checklist = {0};
    check_environment(&checklist);
    check_machine(&checklist, (unsigned)arguments->timeout);
    if (*arguments->operands)
        check_program(&checklist, *arguments->operands);
    return checklist_finish(&checklist);
}

int command_doctor_probe(const struct arguments *arguments)
{
    (void)arguments;
    probe_run();
}
