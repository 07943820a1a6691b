"""What a caller may do. Every operation authorizes, then acts."""

from graphdock.auth.authorizer import Authorizer
from graphdock.engine.dispatcher import Dispatcher
from graphdock.engine.resources import Resources
from graphdock.operations.activity import Activity
from graphdock.operations.assistants import Assistants
from graphdock.operations.crons import Crons
from graphdock.operations.health import Health
from graphdock.operations.inputs import Inputs
from graphdock.operations.retention import Retention
from graphdock.operations.runs import Runs
from graphdock.operations.states import States
from graphdock.operations.store import Store
from graphdock.operations.tasks import Tasks
from graphdock.operations.threads import Threads


class Operations:
    def __init__(self, resources: Resources, authorizer: Authorizer, dispatcher: Dispatcher) -> None:
        self.graph_ids = resources.graphs.ids
        self.health = Health(resources, dispatcher)
        self.threads = Threads(resources, authorizer, dispatcher)
        self.assistants = Assistants(resources, authorizer, self.threads)
        self.states = States(resources, self.threads, self.assistants)
        self.runs = Runs(resources, authorizer, dispatcher, self.threads, self.assistants)
        self.crons = Crons(resources, authorizer, self.threads, self.assistants, self.runs)
        self.inputs = Inputs(resources, self.assistants)
        self.tasks = Tasks(resources, self.threads, self.runs)
        self.activity = Activity(resources, self.threads)
        self.retention = Retention(resources, self.threads)
        self.store = Store(resources, authorizer)
