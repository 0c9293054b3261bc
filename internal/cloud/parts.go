package cloud

// Part is one piece of a load balancer that can be made, changed or removed by itself. A
// cloud describes both what it has and what a Service needs as Parts, and the planner
// works out the difference without knowing what they are.
type Part struct {
	Key  PartKey
	Role PartRole
	// In is the part that holds this one, if any. Removing that part removes this one too.
	In PartKey
	// Uses names the parts that this one refers to. Whatever their roles, those of a wanted part
	// are made and changed before it, and those of an existing part are removed after it.
	Uses []PartKey

	// Fields are the settings. Only those that the wanted part has are compared.
	Fields map[string]string
	// Fixed names the Fields of a wanted part that the cloud cannot change in place.
	Fixed []string
	// Remade is true for a wanted part that the cloud changes by removing it and making it
	// again, which interrupts its traffic, and for an existing pool that is emptied before it can be filled.
	Remade bool
	// Widens is true for a wanted rule that admits a source or a port that the existing one does not.
	Widens bool
	// Moves is true for a wanted balancer that has another address once it is changed.
	Moves bool
	// Args are never compared. They hold whatever else the cloud's calls need, such as IDs.
	Args map[string]string

	// Members holds the Placement IDs that an existing pool sends to, sorted. The planner
	// decides them, so a wanted pool has none. Other pools may have the same slice (Share).
	Members []string
	// Scope, when set, limits a pool to the Placements that have it, such as those of one zone.
	Scope string
	// KeepsStrangers marks an existing pool that may be its members' only way out, and that a machine
	// can be in before it has a Node. It loses only the Nodes that are excluded by label, or deleted.
	KeepsStrangers bool
	// NamesMembers marks a pool that records its members' Nodes, and so needs Change.Backends.
	NamesMembers bool
	// Ingress is where clients reach an existing balancer: addresses, or a host name.
	Ingress []string

	// Replaceable marks an existing balancer whose address upstream would give up too. It is
	// removed once the Service wants others in its place, and those serve.
	Replaceable bool
	// Stays marks a shared part that is kept up, and is never removed by a change of its own.
	Stays bool
	// Guards is true for a part that shuts traffic out of those that it Uses. It goes before them, since
	// they show whose it is, and so their listeners have to go before it.
	Guards bool
	// Delegated marks a part that someone else may have to write, such as a firewall in another
	// project. A denied change is reported, and holds up only the finalizer.
	Delegated bool

	// OffPath marks a part that no packet depends on, such as an address that is reserved only
	// for the time of a change. explain leaves it out of the path.
	OffPath bool

	// Exposes marks an existing rule of the Service's that admits more than its source ranges.
	Exposes bool
	// Disabled marks an existing rule that someone has switched off. berth leaves it so.
	Disabled bool

	// Shared marks a part that other Services may need too. Its Key and its Fields are the same
	// for all, and only one Service changes it at a time.
	Shared bool
	Tenure Tenure
}

// PartKey names a part among those of one Service. A person reads it, as in
// "listener" and "port 443".
type PartKey struct {
	Kind, Name string
}

func (k PartKey) String() string { return k.Kind + " " + k.Name }

// PartRole is what a part does. Parts are made in the order of the roles, unless Uses says otherwise.
type PartRole uint8

// The roles.
const (
	// RoleAddress reserves an address, apart from any balancer. It is made first and removed last.
	RoleAddress PartRole = iota + 1
	// RoleFirewall holds rules.
	RoleFirewall
	// RoleRule lets some sources through.
	RoleRule
	// RoleBalancer has an address, and is never Shared. A Service may have one for each family.
	// Unless it is Replaceable, it is not removed while its Service wants a balancer.
	RoleBalancer
	// RoleAttachment ties the balancer to a subnet or a firewall.
	RoleAttachment
	// RolePool has members.
	RolePool
	RoleHealthCheck
	// RoleListener sends a port's traffic to a pool.
	RoleListener
	// RoleSetting is anything that traffic does not depend on. Its failure holds up nothing else.
	RoleSetting
)

// Tenure says whether an existing part that a Service does not need is removed.
type Tenure uint8

// The tenures.
const (
	// Own is the Service's, and is removed.
	Own Tenure = iota
	// Leftover is this cluster's and serves nothing. It is removed only along with some
	// other change, so that taking over from upstream writes nothing.
	Leftover
	// Borrowed is someone else's, or another balancer depends on it. It counts as present,
	// and is never changed.
	Borrowed
)

// Action is what a Change does.
type Action string

// The actions.
const (
	Create        Action = "create"
	Update        Action = "update"
	Delete        Action = "delete"
	AddMembers    Action = "add members"
	RemoveMembers Action = "remove members"
)

// Change is one step towards what a Service needs.
type Change struct {
	Action Action
	// Part is the wanted part for Create and Update, and else the existing one.
	Part Part
	// Old is the existing part, for Update.
	Old Part
	// Inner holds the wanted parts that are In a part to create, for a cloud that makes some
	// of them in the same call.
	Inner []Part
	// Members are the Placement IDs to add or remove. For a pool that is Shared or NamesMembers, Backends
	// holds those to add, by that ID. No other needs them, and every Service would have a copy.
	Members  []string
	Backends map[string]Backend
}

// Result is what became of a Change.
type Result struct {
	// Parts are those that Create or Update has left, as Balancers.Read would give them.
	Parts []Part
	// Gone holds the other parts that the change has removed, even if it then failed.
	Gone []Part
	// Refused holds the members that alone could not be added, each with an *Error.
	Refused map[string]error
	// Err is an *Error.
	Err error
}
