#include "view/doctor/check_list.h"

void kp_check_list_add(struct kp_check_list *list, enum kp_grade grade, const char *topic,
                       const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    kp_vec_push(list, (struct kp_check){.grade = grade,
                                        .topic = kp_strdup(topic),
                                        .text = kp_vformat(format, arguments)});
    va_end(arguments);
}

bool kp_check_list_has_problem(const struct kp_check_list *list)
{
    KP_EACH(check, list)
        if (check->grade == KP_GRADE_PROBLEM)
            return true;
    return false;
}

void kp_check_list_release(struct kp_check_list *list)
{
    KP_EACH(check, list) {
        free(check->topic);
        free(check->text);
    }
    kp_vec_release(list);
}
