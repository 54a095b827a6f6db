/* The name and address for a private home's .gitconfig. */
#include <string.h>

#include "policy/git_user.h"

void git_read_user_config(struct draft *draft)
{
    /* Writing the private .gitconfig would go through the link, to the real one. */
    VECTOR_FOR_EACH (link, &draft->policy.home_links)
        if (!strcmp(link->name, ".gitconfig"))
            return;
    AUTO_GIT_SETTINGS git_settings settings = {0};
    git_user_settings(draft, &settings);
    const char *name = git_config_get(&settings, "user.name");
    const char *email = git_config_get(&settings, "user.email");
    draft->policy.git_user_name = name ? xstrdup(name) : NULL;
    draft->policy.git_user_email = email ? xstrdup(email) : NULL;
}
