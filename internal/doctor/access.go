package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/component-helpers/auth/rbac/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/words"
)

// rightsShown keeps a finding to a line.
const rightsShown = 4

// Access is the accounts of Stowage's namespace, and the RBAC of the cluster and of the namespaces in which they need rights.
type Access struct {
	Accounts            []corev1.ServiceAccount
	ClusterRoles        []rbacv1.ClusterRole
	ClusterRoleBindings []rbacv1.ClusterRoleBinding
	Roles               []rbacv1.Role
	RoleBindings        []rbacv1.RoleBinding
}

func (r reader) readAccess(ctx context.Context) error {
	var (
		accountList        corev1.ServiceAccountList
		clusterRoleList    rbacv1.ClusterRoleList
		clusterBindingList rbacv1.ClusterRoleBindingList
	)
	err := errors.Join(r.list(ctx, accounts, &accountList, client.InNamespace(r.Namespace)),
		r.list(ctx, clusterRoles, &clusterRoleList), r.list(ctx, clusterRoleBindings, &clusterBindingList))
	r.Access = Access{Accounts: accountList.Items, ClusterRoles: clusterRoleList.Items, ClusterRoleBindings: clusterBindingList.Items}
	for _, namespace := range slices.Compact([]string{r.Namespace, metav1.NamespaceSystem}) {
		var roleList rbacv1.RoleList
		var bindingList rbacv1.RoleBindingList
		err = errors.Join(err, r.list(ctx, roles, &roleList, client.InNamespace(namespace)), r.list(ctx, roleBindings, &bindingList, client.InNamespace(namespace)))
		r.Access.Roles, r.Access.RoleBindings = append(r.Access.Roles, roleList.Items...), append(r.Access.RoleBindings, bindingList.Items...)
	}
	return err
}

// shippedAccess returns what this release would install.
func shippedAccess(namespace string) (a Access) {
	for _, obj := range manifests.Objects(namespace) {
		switch obj := obj.(type) {
		case *corev1.ServiceAccount:
			a.Accounts = append(a.Accounts, *obj)
		case *rbacv1.ClusterRole:
			a.ClusterRoles = append(a.ClusterRoles, *obj)
		case *rbacv1.ClusterRoleBinding:
			a.ClusterRoleBindings = append(a.ClusterRoleBindings, *obj)
		case *rbacv1.Role:
			a.Roles = append(a.Roles, *obj)
		case *rbacv1.RoleBinding:
			a.RoleBindings = append(a.RoleBindings, *obj)
		}
	}
	return a
}

// checkAccess compares rights, not objects, so roles of an administrator's own will do.
func checkAccess(s *Snapshot) (found []Finding) {
	const check = "RBAC"
	if s.Denied.HasAny(accounts, roles, roleBindings, clusterRoles, clusterRoleBindings) {
		return nil
	}
	if home := s.Access.home(); s.Preflight == nil && home != "" && home != s.Namespace {
		return one(Warning, check, "Stowage is in the namespace "+home+", so its accounts and pods are unchecked", "Run 'stowage doctor -n "+home+"'.")
	}
	// The cluster has the stock roles that shipped bindings refer to.
	shipped := shippedAccess(s.Namespace)
	shipped.ClusterRoles, shipped.Roles = append(shipped.ClusterRoles, s.Access.ClusterRoles...), append(shipped.Roles, s.Access.Roles...)
	severity, fix := Error, restore
	if s.otherRelease() {
		severity, fix = Warning, "The cluster runs another version, which may need other rights. Check with the program of that version."
	}
	for _, account := range slices.Concat(required, optional) {
		exists := slices.ContainsFunc(s.Access.Accounts, func(a corev1.ServiceAccount) bool { return a.Name == string(account) })
		needed := s.deploys(account) || s.Preflight == nil && slices.Contains(required, account)
		if needed && !exists {
			found = append(found, one(Error, check, fmt.Sprintf("The ServiceAccount %s/%s is missing", s.Namespace, account), restore)...)
		} else if needed || exists && s.Preflight == nil {
			if lacks := s.Access.lacks(&shipped, s.Namespace, account); len(lacks) > 0 {
				found = append(found, one(severity, check, fmt.Sprintf("The ServiceAccount %s may not %s", account, words.Some(lacks, rightsShown)), fix)...)
			}
		}
	}
	return found
}

// home returns the namespace that Stowage was installed in, or "".
func (a *Access) home() string {
	for _, binding := range a.ClusterRoleBindings {
		if binding.Name == string(manifests.Controller) && len(binding.Subjects) == 1 {
			return binding.Subjects[0].Namespace
		}
	}
	return ""
}

// lacks lists the rights that an account has in wanted, and not in a. One that it lacks everywhere is named once.
func (a *Access) lacks(wanted *Access, namespace string, account manifests.Account) (lacks []string) {
	var reported []rbacv1.PolicyRule
	for _, scope := range slices.Compact([]string{metav1.NamespaceAll, namespace, metav1.NamespaceSystem}) {
		held := slices.Concat(a.rules(scope, namespace, account), reported)
		_, missing := validation.Covers(held, wanted.rules(scope, namespace, account))
		for _, rule := range missing {
			right := rule.Verbs[0] + " " + strings.Join(slices.Concat(rule.Resources, rule.ResourceNames, rule.NonResourceURLs), " ")
			if scope != metav1.NamespaceAll {
				right += " in " + scope
			}
			if !slices.Contains(lacks, right) {
				lacks = append(lacks, right)
			}
		}
		if scope == metav1.NamespaceAll {
			reported = missing
		}
	}
	return lacks
}

// rules returns what an account may do in a namespace, or in all.
func (a *Access) rules(scope, namespace string, account manifests.Account) (rules []rbacv1.PolicyRule) {
	groups := append(serviceaccount.MakeGroupNames(namespace), user.AllAuthenticated)
	add := func(from string, subjects []rbacv1.Subject, role rbacv1.RoleRef) {
		if slices.ContainsFunc(subjects, func(s rbacv1.Subject) bool {
			return s.Kind == rbacv1.ServiceAccountKind && s.Name == string(account) && cmp.Or(s.Namespace, from) == namespace ||
				s.Kind == rbacv1.UserKind && s.Name == account.UserName(namespace) ||
				s.Kind == rbacv1.GroupKind && slices.Contains(groups, s.Name)
		}) {
			rules = append(rules, a.rulesOf(from, role)...)
		}
	}
	for _, binding := range a.ClusterRoleBindings {
		add(metav1.NamespaceAll, binding.Subjects, binding.RoleRef)
	}
	for _, binding := range a.RoleBindings {
		if binding.Namespace == scope {
			add(scope, binding.Subjects, binding.RoleRef)
		}
	}
	return rules
}

// rulesOf takes the first role of the name.
func (a *Access) rulesOf(namespace string, ref rbacv1.RoleRef) []rbacv1.PolicyRule {
	for _, role := range a.ClusterRoles {
		if ref.Kind == "ClusterRole" && role.Name == ref.Name {
			return role.Rules
		}
	}
	for _, role := range a.Roles {
		if ref.Kind == "Role" && role.Name == ref.Name && role.Namespace == namespace {
			return role.Rules
		}
	}
	return nil
}
