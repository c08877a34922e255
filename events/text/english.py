"""What the analysis knows of English beyond its stemmer. Other languages rely on word rarity alone."""

STOP_WORDS = frozenset(
    """
    a about after again all also am an and any are aren as at be because been before being between both but
    by can could couldn d did didn do does doesn doing don done during each for from had hadn has hasn have
    haven having he her here hers herself him himself his how i if in into is isn it its itself just ll m many
    me might more most much must my myself no nor not of off on once only or other our ours ourselves out
    over re s same she should shouldn so some such t than that the their theirs them themselves then there
    these they this those through to too until up us ve very was wasn we were weren what when where which
    while who whom whose why will with would wouldn you your yours yourself
    """.split()  # noqa: SIM905
)

# "When did she buy it?" is answered by "I bought it". Forms that are also common nouns are left out.
_IRREGULAR = """
    become:became begin:began,begun bite:bitten blow:blew,blown break:broke,broken bring:brought build:built
    buy:bought catch:caught child:children choose:chose,chosen come:came deal:dealt dig:dug draw:drew,drawn
    dream:dreamt drink:drank,drunk drive:drove,driven eat:ate,eaten fall:fell,fallen feed:fed feel:felt
    fight:fought find:found fly:flew,flown foot:feet forget:forgot,forgotten forgive:forgave,forgiven
    freeze:froze,frozen get:got,gotten give:gave,given go:went,gone,goes grow:grew,grown hang:hung hear:heard
    hide:hid,hidden hold:held keep:kept know:knew,known lead:led learn:learnt leave:left lend:lent lose:lost
    make:made man:men mean:meant meet:met mouse:mice pay:paid person:people ride:rode,ridden ring:rang
    rise:risen run:ran say:said see:saw,seen seek:sought sell:sold send:sent shake:shook,shaken shoot:shot
    show:shown sing:sang,sung sink:sank,sunk sit:sat sleep:slept speak:spoke,spoken spend:spent stand:stood
    steal:stole,stolen stick:stuck strike:struck swim:swam,swum take:took,taken teach:taught tear:tore,torn
    tell:told think:thought throw:threw,thrown tooth:teeth understand:understood wake:woke,woken
    wear:wore,worn wife:wives win:won woman:women write:wrote,written
"""
BASE_FORMS = {
    form: base for base, forms in (entry.split(":") for entry in _IRREGULAR.split()) for form in forms.split(",")
}
