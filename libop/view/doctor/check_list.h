/* What kp_doctor has found, as data: one graded line for each thing that it checked. */
#ifndef KP_VIEW_DOCTOR_CHECK_LIST_H
#define KP_VIEW_DOCTOR_CHECK_LIST_H

#include "base/vec.h"

enum kp_grade {
    KP_GRADE_OK,
    KP_GRADE_LIMITED, /* kprof works, but tells less than it could */
    KP_GRADE_PROBLEM,
    KP_GRADE_REPAIRED,
};

/* Owns its strings. Unless the grade is OK, the text names the remedy where there is one. */
struct kp_check {
    enum kp_grade grade;
    char *topic, *text;
};

/* In the order of checking. A zeroed list is empty. */
struct kp_check_list {
    struct kp_check *at;
    size_t count, capacity;
};

KP_PRINTF(4, 5)
void kp_check_list_add(struct kp_check_list *list, enum kp_grade grade, const char *topic,
                       const char *format, ...);
bool kp_check_list_has_problem(const struct kp_check_list *list);
void kp_check_list_release(struct kp_check_list *list);
#define KP_AUTO_CHECK_LIST KP_CLEANUP(kp_check_list_release)

#endif
