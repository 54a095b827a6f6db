#include "init/processes/ipc.h"

#include "base/cleanup.h"
#include "init/processes/queues.h"
#include "init/processes/system_v.h"

#define IPC(name, function, kind)                                                                  \
    CALL(name, function, .error = EACCES, .when = WHEN_NO_NAMESPACES, .data = (kind))

static const struct call_rule rules[] = {
    IPC(shmget, system_v_get, &system_v_memory),
    IPC(shmat, system_v_use, &system_v_memory),
    IPC(shmctl, system_v_control, &system_v_memory),
    IPC(semget, system_v_get, &system_v_semaphores),
    IPC(semop, system_v_use, &system_v_semaphores),
    IPC(semtimedop, system_v_use, &system_v_semaphores),
    IPC(semctl, system_v_control, &system_v_semaphores),
    IPC(msgget, system_v_get, &system_v_messages),
    IPC(msgsnd, system_v_use, &system_v_messages),
    IPC(msgrcv, system_v_use, &system_v_messages),
    IPC(msgctl, system_v_control, &system_v_messages),
    IPC(mq_open, queues_open, NULL),
    IPC(mq_unlink, queues_unlink, NULL),
};

const struct call_table ipc_calls = {rules, ARRAY_SIZE(rules)};

void ipc_remove_own(void)
{
    system_v_remove_own();
    queues_remove_own();
}
