"""Model replacement: multiply the update, so that averaging leaves the attacker's model.

Bagdasaryan et al., AISTATS 2020.

With K clients, f attackers among them and a server rate of eta, gamma = K / (eta f) replaces the
global model exactly if the honest updates cancel. BackFed fixes gamma at 10. An update that is
prepared ahead of its round uses the expected f.
"""

from ..registry import strategy
from ._scaling import Scaling


@strategy("model_replacement")
class ModelReplacement(Scaling):
    threat = (
        "Sends any update it likes. The exact factor also needs the round's size, the server's "
        "rate and the number of colluders invited."
    )
    in_loop = False
    from_reply = True
