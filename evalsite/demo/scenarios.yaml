# Each scenario makes one case for each row of `values`. Text in [[double brackets]] must reach the reader.
# The last scenario of each category is held out, so that no holdout case is a near copy of a dev case.
travel:
  - id: platform
    title: New platform for your train
    event: Train [[{0}]] now leaves from [[Platform {1}]]
    benefit: Head over now and you will have time to spare
    action: Open your ticket
    values: [[NX41, 7], [RB218, 3], [IC905, 12], [SE66, 2]]
  - id: check-in
    title: Check-in is open
    event: Check-in for flight [[{0}]] closes at [[{1}]]
    benefit: You can still pick a seat you like
    action: Check in on your phone
    values: [[AV512, "18:40"], [KT77, "06:15"], [MQ1403, "21:05"], [ZR290, "11:30"]]
  - id: ferry
    title: Your ferry is running late
    event: The ferry to [[{0}]] is delayed by [[{1} minutes]]
    benefit: Your booking is safe, so you can relax
    action: See the new times
    values: [[North Quay, 25], [Gull Island, 40], [Old Harbour, 15], [Westpoint, 55]]
  - id: room
    title: Your room is ready
    event: "[[Room {0}]] at the [[{1}]] is ready for you"
    benefit: You can skip the queue at the front desk
    action: Get your door key
    values: [[214, Linden Hotel], [608, Canal House], [31, Orchard Inn], [1102, Tower Lodge]]
delivery:
  - id: locker
    title: Your parcel has arrived
    event: Your parcel is in [[locker {0}]] until [[{1}]]
    benefit: You can fetch it at any hour that suits you
    action: Get your pickup code
    values: [[14, Friday], [52, Monday], [9, Saturday], [37, Wednesday]]
  - id: missed
    title: Sorry we missed you
    event: We could not deliver [[order {0}]] on [[{1}]]
    benefit: We will gladly come back when you are in
    action: Choose a new day
    values: [[48213, Tuesday], [77045, Thursday], [10392, Monday], [56871, Friday]]
  - id: swap
    title: One item is out of stock
    event: The shop can swap your [[{0}]] for [[{1}]]
    benefit: You pay the same price either way
    action: Review the swap
    values: [[oat milk, soy milk], [rye bread, spelt bread], [limes, lemons], [basil, parsley]]
  - id: return
    title: Your return is due soon
    event: You can return the [[{0}]] until [[{1}]]
    benefit: The postage is on us
    action: Download your return label
    values: [[rain jacket, 14 March], [desk lamp, 2 June], [hiking boots, 28 August], [kettle, 9 May]]
banking:
  - id: low-balance
    title: Your balance is low
    event: A bill of [[${0}]] is due on [[{1}]] and your balance will not cover it
    benefit: You can still avoid a fee
    action: Add money now
    values: [[84, Thursday], [129, Monday], [46, Friday], [310, Tuesday]]
  - id: refund
    title: Your refund is here
    event: "[[{1}]] has refunded [[${0}]] to your card"
    benefit: It is yours to spend right away
    action: View the payment
    values: [[32, Paper Lantern], [118, Ridge Outdoor], [9, Corner Cinema], [64, Blue Fern]]
  - id: card
    title: Your new card is on its way
    event: Your card ending in [[{0}]] expires in [[{1}]]
    benefit: That way your new card will find you
    action: Confirm your address
    values: [[4417, April], [9032, October], [2756, January], [6180, July]]
  - id: savings
    title: Your savings goal is close
    event: You are [[${0}]] short of your [[{1}]] goal
    benefit: One small step and you are there
    action: Add to your savings
    values: [[40, bicycle], [150, holiday], [25, concert], [90, laptop]]
health:
  - id: appointment
    title: Your appointment is tomorrow
    event: Your [[{0}]] is tomorrow at [[{1}]]
    benefit: If you cannot come, we will find you another time
    action: Confirm your visit
    values: [[eye test, "09:20"], [dental check, "14:45"], [blood test, "08:10"], [physio session, "16:30"]]
  - id: prescription
    title: Your prescription is ready
    event: Your prescription is at [[{0}]] until [[{1}]]
    benefit: It is packed, so you will not have to wait
    action: Show your code at the counter
    values: [[Mill Road Pharmacy, Friday], [Park Chemist, Monday], [Bridge Pharmacy, Sunday], [Hill Chemist, Tuesday]]
  - id: results
    title: Your results are in
    event: The results of your [[{0}]] from [[{1}]] are ready
    benefit: Your doctor has added a note to help you
    action: Read your results
    values: [[hearing test, 3 April], [allergy test, 19 May], [knee scan, 7 July], [skin check, 22 June]]
  - id: class
    title: A place has opened up
    event: There is a place in [[{0}]] on [[{1}]]
    benefit: You are first on the waiting list
    action: Book your place
    values: [[gentle yoga, Saturday], [aqua fitness, Tuesday], [back care, Thursday], [tai chi, Sunday]]
security:
  - id: sign-in
    title: Was this you?
    event: Someone signed in on a [[{0}]] near [[{1}]]
    benefit: If it was you, all is well
    action: Review your devices
    values: [[tablet, Lisbon], [laptop, Osaka], [phone, Denver], [smart TV, Leeds]]
  - id: password
    title: Your password was changed
    event: Your password was changed on [[{0}]] at [[{1}]]
    benefit: If it was not you, we can help right away
    action: Check your account
    values: [[Monday, "07:52"], [Friday, "23:14"], [Sunday, "12:06"], [Wednesday, "19:38"]]
  - id: payment
    title: We paused a payment
    event: We paused a payment of [[${0}]] to [[{1}]]
    benefit: No money has left your account
    action: Confirm if it was you
    values: [[420, Swift Gadgets], [75, Night Arcade], [960, Gold Resale], [188, Ticket Barn]]
  - id: codes
    title: Your backup codes are low
    event: You have [[{0} backup codes]] left for your [[{1}]] account
    benefit: New ones keep you from being locked out
    action: Get new codes
    values: [[2, work], [3, family], [4, school], [5, shop]]
offers:
  - id: price-drop
    title: A price has dropped
    event: The [[{0}]] that you saved is now [[${1}]]
    benefit: That is the lowest price since you saved it
    action: View the offer
    values: [[wool blanket, 39], [camping stove, 54], [chess set, 21], [road helmet, 68]]
  - id: trial
    title: Your trial ends soon
    event: Your trial ends on [[{0}]], then it costs [[${1}]] a month
    benefit: You can keep it or cancel, with no fuss
    action: Choose your plan
    values: [[Sunday, 8], [Tuesday, 12], [Friday, 5], [Thursday, 15]]
  - id: points
    title: Your points expire soon
    event: Your [[{0} points]] expire on [[{1}]]
    benefit: You have enough for a treat
    action: Redeem your points
    values: [[450, 30 June], [1200, 31 March], [800, 15 May], [275, 1 October]]
  - id: restock
    title: It is back in stock
    event: The [[{0}]] is back in [[{1}]]
    benefit: You asked us to tell you first
    action: Shop the new stock
    values: [[linen shirt, navy], [clay teapot, green], [canvas bag, ochre], [reading chair, grey]]
